use super::*;

/// Each line is `VERB ADDRESS [provisioner] [needs BLOCK,BLOCK]`; the verb `keep` changes nothing.
fn plan(lines: &str) -> WholePlan {
    let mut plan = WholePlan::default();
    for line in lines.lines() {
        let words: Vec<_> = line.split_whitespace().collect();
        let Address { block, index } = Address::of(words[1]);
        plan.instances.entry(block.clone()).or_default().insert(index);
        if let [.., "needs", blocks] = words[..] {
            plan.needs.insert(block, blocks.split(',').map(Into::into).collect());
        }
        if words[0] == "keep" && words.contains(&"provisioner") {
            plan.idle_provisioners.push(words[1].into());
        }
        if words[0] != "keep" {
            let action = toml::Value::from(words[0]).try_into().unwrap();
            let change = Change { address: words[1].into(), action };
            let has_provisioner = words.contains(&"provisioner");
            plan.resources.push(PlannedResource { change, has_provisioner, forced_by: Vec::new() });
        }
    }
    plan
}

/// What becomes of each dependent when `server` is replaced.
fn fates(server: &str, follow: &str, lines: &str) -> Vec<String> {
    let text = format!(
        "version = 1\ncluster.id = 'x'\nterraform.follow = ['{follow}']\nnodes.n = {{ role = \
         'manager', server = '{server}' }}"
    );
    let (config, plan) = (Config::parse(&text).unwrap(), plan(lines));
    let (sorted, undecided) = sort(
        Consent { config: &config, overrides: &Overrides::default() },
        "n",
        Server::Replaced,
        &plan,
    );
    let followers = sorted.followers.iter().map(|it| format!("{it} follows"));
    let afterwards = sorted.afterwards.iter().map(|it| format!("{it} afterwards"));
    let refused =
        undecided.iter().map(|it| format!("{} {:?}", it.resource.change.address, it.hazard));
    followers.chain(afterwards).chain(refused).collect()
}

#[test]
fn an_address_is_split_whatever_its_keys_hold() {
    let address = Address::of(r#"module.a["x].\"y"].hcloud_server.b[0]"#);
    assert_eq!(
        (address.block.as_str(), address.index.as_str()),
        ("module.a.hcloud_server.b", r#"["x].\"y"][0]"#)
    );
    assert_eq!(address.kind(), "hcloud_server");
}

#[test]
fn attachments_follow_and_servers_and_data_do_not() {
    let lines = "replace x_vm.a
        update x_firewall_attachment.all needs x_vm.a
        replace x_volume_attachment.a needs x_vm.a
        update x_volume.moved needs x_vm.a
        replace x_volume.lost needs x_vm.a
        replace x_vm.b needs x_vm.a
        update x_record.both needs x_vm.a,x_vm.b
        update x_alarm.record needs x_vm.a,x_record.both
        delete x_record.dropped needs x_vm.a
        update x_record.unrelated";
    assert_eq!(
        fates("x_vm.a", "x_vm.b", lines),
        [
            "x_firewall_attachment.all follows",
            "x_volume.moved follows",
            "x_volume_attachment.a follows",
            "x_volume.lost Data",
            "x_vm.b OtherServer",
            "x_record.dropped Unrelated",
            r#"x_record.both Needs("replace x_vm.b")"#,
            r#"x_alarm.record Needs("update x_record.both")"#,
        ]
    );
}

#[test]
fn a_type_that_may_hold_data_under_another_name_is_destroyed_only_if_it_is_named() {
    let lines = "replace x_vm.a
        replace aws_elasticache_cluster.sessions needs x_vm.a
        update aws_dynamodb_table.kept needs x_vm.a
        replace openstack_lb_member_v2.a needs x_vm.a
        replace local_file.inventory needs x_vm.a";
    let followers = [
        "aws_dynamodb_table.kept follows",
        "local_file.inventory follows",
        "openstack_lb_member_v2.a follows",
    ];
    let unasked = fates("x_vm.a", "", lines);
    assert_eq!(unasked[..3], followers);
    assert_eq!(unasked[3..], ["aws_elasticache_cluster.sessions UnknownType"]);
    let named = fates("x_vm.a", "aws_elasticache_cluster.sessions", lines);
    assert!(named.iter().all(|it| it.ends_with("follows")), "{named:?}");
}

#[test]
fn a_provisioner_follows_only_for_this_server_unless_it_is_named() {
    let lines = "keep x_vm.m[0]
        replace x_vm.m[1]
        replace null_resource.join[0] provisioner needs x_vm.m
        replace null_resource.join[1] provisioner needs x_vm.m
        replace null_resource.all provisioner needs x_vm.m";
    assert_eq!(
        fates("x_vm.m[1]", "", lines),
        [
            "null_resource.join[1] follows",
            "null_resource.join[0] Provisioner",
            "null_resource.all Provisioner"
        ]
    );
    assert_eq!(
        fates("x_vm.m[1]", "null_resource.join", lines)[1],
        "null_resource.join[0] afterwards"
    );
    assert_eq!(fates("x_vm.m[1]", "null_resource.all", lines)[0], "null_resource.all follows");
}

#[test]
fn a_workers_provisioner_is_not_the_managers_for_having_its_index() {
    let lines = "replace x_vm.m[0]
        keep x_vm.m[1]
        keep x_vm.w[0]
        keep x_vm.w[1]
        replace null_resource.join_w[0] provisioner needs x_vm.m,x_vm.w
        replace null_resource.join_w[1] provisioner needs x_vm.m,x_vm.w";
    assert!(fates("x_vm.m[0]", "", lines).iter().all(|it| it.ends_with("Provisioner")));
    let lines = "replace x_vm.first
        keep x_vm.w[0] needs x_vm.first
        replace null_resource.address provisioner needs x_vm.first
        replace null_resource.join_w[0] provisioner needs x_vm.first,x_vm.w";
    assert_eq!(
        fates("x_vm.first", "", lines),
        ["null_resource.address follows", "null_resource.join_w[0] Provisioner"]
    );
}

#[test]
fn what_lists_all_servers_waits_for_one_that_is_missing() {
    let lines = "create x_vm.m[0]
        create x_vm.m[1]
        replace x_target.m[0] needs x_vm.m
        replace x_target.m[1] needs x_vm.m
        update x_firewall.all needs x_vm.m";
    let missing = r#"Needs("create x_vm.m[1]")"#;
    assert_eq!(
        fates("x_vm.m[0]", "", lines),
        [
            "x_target.m[0] follows".into(),
            format!("x_firewall.all {missing}"),
            format!("x_target.m[1] {missing}")
        ]
    );
}

#[test]
fn a_set_up_without_a_trigger_runs_again_and_a_machine_of_any_type_stays() {
    let lines = "keep x_vm.m[0]
        replace x_vm.m[1]
        keep null_resource.docker[0] provisioner needs x_vm.m
        keep null_resource.docker[1] provisioner needs x_vm.m
        keep null_resource.deploy provisioner needs x_vm.m
        replace x_server_network.m[1] needs x_vm.m
        replace x_spot_instance_request.w needs x_vm.m";
    assert_eq!(
        fates("x_vm.m[1]", "", lines),
        [
            "null_resource.docker[1] follows",
            "x_server_network.m[1] follows",
            "x_spot_instance_request.w OtherServer"
        ]
    );
}
