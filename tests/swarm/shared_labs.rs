//! The labs that several cases share, with the order of their cases.
//!
//! Between two cases, a [`Checkpoint`] puts the lab back. A case goes last if it leaves something
//! that a checkpoint does not restore, and first if it counts on a GitHub stand-in that nothing
//! has used. Only cases with a `ByHand` can follow one, since it changes the hosts' keys.

use swarmctl_lab::{Lab, Options};

use crate::support::{Checkpoint, cases, in_turn};
use crate::*;

macro_rules! labs {
    ($($(#[$attribute:meta])* $name:ident: $lab:expr => [$($case:path),+ $(,)?];)+) => {$(
        #[test]
        $(#[$attribute])*
        fn $name() {
            let lab = $lab;
            let checkpoint = Checkpoint::of(&lab);
            in_turn(&lab, cases![$($case),+], || checkpoint.restore());
        }
    )+};
}

labs! {
    // These run under `make test`.

    reports_and_refusals: Lab::bare(3, 2) => [
        reference::each_command_prints_exactly_the_documented_fields,
        disks::a_replacement_destroys_only_what_is_named_or_lives_on_elsewhere,
        keys::keys_come_from_terraform_and_a_host_that_contradicts_them_stops_everything,
    ];

    an_abort_and_a_damaged_log: Lab::bare(3, 1) => [
        abort::abort_restores_the_node_its_services_and_the_stand_in_while_the_old_server_exists,
        unloadable::a_damaged_log_is_quoted_everywhere_and_one_command_mends_it,
    ];

    a_backup_and_a_failover: Lab::sized(3, 0) => [
        backup::a_nightly_backup_is_silent_stops_no_task_and_is_rehearsed_beside_the_swarm,
        emergency::failover_brings_back_two_stopped_managers_without_terraform_or_github,
    ];

    a_move_and_a_lost_quorum: Lab::bare(3, 0) => [
        traces::a_move_arms_no_crash_and_a_rollback_brings_nothing_back,
        quorum::from_healthy_to_a_lost_quorum,
    ];

    // The clients of a node that goes.

    #[ignore = "slow"]
    balancing_and_replicas: Lab::bare(1, 2) => [
        clients::a_node_leaves_the_balancer_while_it_serves_and_returns_once_it_does,
        clients::replicas_that_share_a_node_do_not_all_stop_at_once,
        window::an_approved_roll_is_parked_once_a_later_nodes_plan_costs_more,
        clients::a_store_loses_one_replica_at_a_time_and_each_stays_with_its_data,
    ];

    // Health.

    #[ignore = "slow"]
    checking_health: Lab::sized(1, 2) => [
        health::ordinary_shapes_raise_no_alarm_and_real_faults_are_named,
        health::a_wait_ends_a_deploy_and_fails_only_for_its_own_rollback,
        health::a_service_that_has_left_its_volume_is_named_until_it_is_back,
    ];

    // Replacing managers.

    #[ignore = "slow"]
    replacing_in_view_of_deploys_and_clients: Lab::start() => [
        preflight::a_dry_run_and_an_unanswered_question_change_nothing,
        replace::a_follower_is_replaced_announced_verified_and_audited,
        outage::a_start_first_service_keeps_serving_where_a_plain_drain_stops_it,
    ];

    #[ignore = "slow"]
    replacing_through_kills: Lab::sized(3, 1) => [
        crash::plan_files_are_private_removed_on_exit_and_swept_after_a_kill,
        crash::killed_as_each_step_starts_it_resumes_and_rotates_once,
    ];

    #[ignore = "slow"]
    replacing_the_leader_through_kills: Lab::sized(3, 0) => [
        crash::killed_inside_each_step_on_the_leader_without_a_stand_in_it_resumes_and_rotates_once,
        quorum::autolocked_managers_are_named_with_and_without_a_quorum,
    ];

    #[ignore = "slow"]
    replacing_when_terraform_fails: Lab::bare(3, 1) => [
        guard::plans_that_do_nothing_or_too_much_are_refused,
        faults::a_create_that_fails_is_explained_and_resumed_even_if_the_lock_is_then_deleted,
        crash::ctrl_c_lets_terraform_stop_cleanly_and_a_stale_output_is_not_published,
    ];

    #[ignore = "slow"]
    replacing_when_publishing_fails: Lab::bare(3, 1) => [
        publishing::no_node_is_drained_for_a_token_or_a_command_that_cannot_publish,
        faults::github_down_at_the_push_delays_no_promotion_and_no_dispatch_is_repeated,
        roles::a_file_and_a_command_get_the_keys_without_github_and_one_that_fails_holds_up_no_promotion,
    ];

    #[ignore = "slow"]
    replacing_against_rivals_and_bad_servers: Lab::bare(3, 1) => [
        lock::of_two_operators_who_race_one_wins_and_is_displaced_only_once_it_stalls,
        new_server::a_wrong_host_key_is_not_trusted_or_published_and_a_disabled_plugin_gets_no_work,
    ];

    #[ignore = "slow"]
    replacing_across_stops_and_renames: Lab::bare(3, 1) => [
        window::no_demotion_starts_late_and_the_same_command_goes_on_while_a_second_machine_watches,
        github::a_rename_is_caught_in_the_preflight_and_a_later_one_or_a_locked_state_strands_nothing,
    ];

    #[ignore = "slow"]
    replacing_while_other_hosts_die: Lab::bare(3, 1) => [
        faults::a_second_manager_killed_mid_window_leaves_the_cluster_writable_and_repairable,
        recovery::a_replacement_ends_although_its_stand_in_dies_during_the_apply,
    ];

    #[ignore = "slow"]
    replacing_dead_managers: Lab::bare(3, 1) => [
        faults::a_stand_in_that_hangs_on_joining_does_not_cost_a_degraded_cluster_its_quorum,
        replace::a_partitioned_manager_is_fenced_and_replaced_once_named_dead,
        host_tools::a_damaged_state_is_told_from_a_bad_setting,
    ];

    #[ignore = "slow"]
    replacing_with_late_calls: Lab::bare(3, 1) => [
        late_calls::no_step_takes_effect_after_an_abort,
        late_calls::a_late_leave_does_not_take_a_restored_manager_out_of_a_degraded_cluster,
    ];

    #[ignore = "slow"]
    replacing_with_dependents: Lab::bare(3, 1) => [
        dependents::dependents_follow_a_replacement_and_all_of_a_jump_hosts_keys_are_rotated_and_published,
        dependents::dependents_follow_an_addition_and_a_retirement,
        dependents::another_server_is_never_replaced_along_with_it,
    ];

    #[ignore = "slow"]
    replacing_with_opentofu:
        Lab::start_with(Options { terraform: "tofu", ..Options::bare(3, 2) }) => [
        dependents::dependents_follow_a_replacement_and_an_ephemeral_resource_of_opentofu_is_no_change,
        dependents::dependents_follow_an_addition_and_a_retirement,
        replace::tofu_a_workspace_an_agent_a_jump_host_sudo_and_an_environment_secret,
    ];

    #[ignore = "slow"]
    replacing_on_debian_14: Lab::start_with(Options { suite: "forky", ..Options::sized(3, 1) }) => [
        compatibility::the_leader_is_replaced_on_debian_14,
        host_tools::a_damaged_state_is_told_from_a_bad_setting,
    ];

    #[ignore = "slow"]
    replacing_on_a_terminal: Lab::start() => [
        guides::a_terminal_shows_the_checklist,
        quorum::being_cut_off_is_not_a_loss_and_a_partitioned_manager_is_one,
    ];

    #[ignore = "slow"]
    replacing_after_init: Lab::bare(3, 0) => [
        roles::init_from_a_host_finds_terraform_and_that_host_is_then_replaced,
        quorum::an_election_turns_critical_after_two_minutes,
    ];

    #[ignore = "slow"]
    released_operations: Lab::bare(3, 2) => [
        released::its_operations_are_aborted_and_resumed_and_its_journal_is_read,
        released::a_database_that_it_has_moved_keeps_what_it_has_written_since,
    ];

    // Checks, reports and refusals.

    #[ignore = "slow"]
    init_and_doctor: Lab::bare(3, 1) => [
        adoption::init_finds_the_labs_nodes_and_doctor_finds_dangerous_terraform,
        risks::advice::the_fix_for_an_empty_volume_works_and_the_pinned_service_passes_the_doctor,
        adoption::init_from_a_host_names_the_keys_that_each_host_presents,
        engine_layouts::the_snaps_unit_is_used_and_an_unknown_one_fails_the_doctor,
    ];

    #[ignore = "slow"]
    quorum_verdicts: Lab::bare(3, 1) => [
        quorum::each_change_is_posted_once_and_a_failed_post_is_tried_again,
        unloadable::quorum_warns_of_a_filling_disk_and_of_a_certificate_that_was_not_renewed,
        quorum::a_leader_that_still_lists_frozen_managers_as_reachable_is_not_believed,
        quorum::a_forced_second_cluster_is_a_split,
    ];

    #[ignore = "slow"]
    preflight_refusals: Lab::start() => [
        roll::from_cron_only_a_node_that_needs_it_is_drained_and_only_when_allowed,
        preflight::the_run_that_we_are_a_step_of_is_no_deploy_to_wait_for,
        preflight::every_problem_is_listed_at_once_and_each_flag_lifts_only_its_own,
        preflight::another_cluster_a_weak_token_a_sick_manager_and_an_ambiguous_name_are_refused,
    ];

    #[ignore = "slow"]
    reports_on_nodes: Lab::bare(3, 2) => [
        engine_bugs::finished_jobs_that_still_count_against_a_node_are_named,
        inspect::nodes_explain_and_a_drain_that_does_not_end,
        roles::what_a_job_does_not_need_is_not_waited_for_and_what_it_lacks_is_refused_first,
    ];

    #[ignore = "slow"]
    known_engine_bugs: Lab::bare(3, 2) => [
        engine_bugs::a_copy_that_makes_no_container_stops_the_drain_and_is_not_left_behind,
        engine_bugs::no_drain_begins_that_the_scheduler_or_a_refused_pull_would_strand,
        engine_bugs::no_manager_is_promoted_while_the_snapshot_would_crash_a_leader,
    ];

    #[ignore = "slow"]
    missing_tools_and_a_successor: Lab::bare(3, 2) => [
        host_tools::what_a_host_lacks_is_refused_before_anything_changes,
        retire::a_successor_takes_over_a_manager_and_its_edge_label_after_a_pause_for_dns,
    ];

    #[ignore = "slow"]
    hazards_of_a_worker: Lab::bare(1, 2) => [
        hazards::what_would_keep_a_host_from_coming_back_is_refused_beforehand,
        hazards::a_shared_folder_is_no_local_data_and_a_node_without_it_gets_no_task,
        hazards::a_full_overlay_blocks_a_move_until_it_has_room,
        hazards::a_command_that_spoils_the_host_stops_the_reboot_and_a_failed_start_is_explained,
    ];

    #[ignore = "slow"]
    hazards_of_the_managers: Lab::bare(3, 1) => [
        hazards::a_manager_that_cannot_start_is_not_restarted_and_the_hint_is_the_cure,
        hazards::a_stuck_promotion_and_a_stuck_rotation_are_reported,
    ];

    // Backups and emergencies.

    #[ignore = "slow"]
    backups_that_fail: Lab::sized(3, 1) => [
        backup_faults::a_backup_that_fails_or_is_killed_cleans_up_and_the_next_takes_a_fresh_copy,
        backup_faults::a_backup_that_has_not_passed_its_rehearsal_does_not_count,
        backup_faults::the_pause_is_short_and_the_copy_whole_with_a_large_state_that_keeps_changing,
    ];

    #[ignore = "slow"]
    backups_with_autolock: Lab::bare(3, 1) => [
        backup::a_rehearsal_fails_on_damage_or_a_wrong_key_and_leaves_nothing_when_killed,
        emergency::backup_is_encrypted_and_leaves_an_autolocked_follower_reachable,
    ];

    #[ignore = "slow"]
    failover_beside_a_roll_and_a_bad_certificate: Lab::bare(3, 1) => [
        unattended::beside_a_parked_roll_another_manager_is_restarted_and_the_one_in_hand_is_named,
        unloadable::a_manager_with_a_bad_certificate_lends_its_seat_and_gets_it_back_when_it_rejoins,
        recovery::a_survivor_that_is_powered_off_during_the_force_is_said_to_be_off,
    ];

    #[ignore = "slow"]
    failover_with_lent_seats: Lab::bare(3, 2) => [
        unattended::a_seat_is_lent_beside_a_parked_operation_and_goes_to_the_managers_replacement,
        ties::a_lent_seat_draws_no_service_away_from_its_data,
    ];

    #[ignore = "slow"]
    failover_with_wrong_names_and_partitions: Lab::bare(3, 1) => [
        mislisted::a_leader_under_another_name_gets_harmless_advice_and_the_preflight_looks_again,
        emergency::failover_unlocks_and_power_cycles_but_spares_managers_that_only_we_cannot_reach,
    ];

    #[ignore = "slow"]
    recoveries_that_do_not_end: Lab::bare(3, 1) => [
        emergency::a_recovery_is_called_off_when_the_old_cluster_comes_back,
        emergency::a_force_that_hangs_is_inspected_and_repeated_only_on_request,
    ];

    #[ignore = "slow"]
    managers_that_do_not_come_back: Lab::bare(3, 1) => [
        roll::a_manager_that_does_not_come_back_is_replaced_beside_the_roll,
        unloadable::dr_takes_neither_of_two_damaged_managers_for_the_survivor_and_keeps_their_servers,
    ];

    #[ignore = "slow"]
    users_text_fewer_managers_and_unreadable_disks: Lab::bare(3, 2) => [
        user_text::labels_reasons_and_operators_stay_text_in_every_output,
        lifecycle::the_managers_shrink_to_one_and_grow_back_in_one_location,
        lost_disks::what_cannot_be_read_is_taken_neither_for_a_worker_nor_for_an_empty_disk,
    ];

    // Workers, services and their data.

    #[ignore = "slow"]
    data_in_folders: Lab::bare(1, 2) => [
        data::data_that_no_container_mounts_is_found_from_the_specs_and_moved,
        data::a_database_that_is_down_after_a_drain_moves_with_its_image_to_a_node_that_can_start_it,
        disks::links_are_followed_and_an_abort_takes_back_a_service_that_did_not_start,
        disks::what_would_stop_a_move_half_way_is_known_beforehand_and_the_erase_covers_every_folder,
    ];

    #[ignore = "slow"]
    data_and_deploys: Lab::bare(1, 2) => [
        data::a_database_that_a_deploy_has_started_on_its_new_copy_is_not_stopped_again,
        data::what_a_deploy_writes_while_a_move_is_stopped_is_moved_too,
    ];

    #[ignore = "slow"]
    data_through_aborts_and_an_erase: Lab::bare(1, 2) => [
        retire::a_move_survives_an_abort_and_a_kill_and_overwrites_nothing,
        retire::an_erase_must_kill_the_canary_and_a_declared_server_waits_for_a_second_run,
    ];

    #[ignore = "slow"]
    data_and_further_managers: Lab::bare(3, 2) => [
        roll::a_managers_service_does_not_follow_the_stand_in_and_a_deploy_that_moves_it_is_noticed,
        ties::a_service_is_tied_to_its_data_before_another_node_may_take_it,
    ];

    #[ignore = "slow"]
    workers_alive_and_dead: Lab::bare(1, 2) => [
        lifecycle::a_worker_is_replaced_alive_or_dead_and_the_secret_is_left_alone,
        retire::a_lost_worker_is_retired_only_by_name_and_after_it_is_fenced,
    ];

    #[ignore = "slow"]
    workers_that_are_not_ready: Lab::bare(1, 2) => [
        lifecycle::an_unready_node_gets_no_work_and_a_slow_drain_can_be_taken_back,
        retire::an_unready_successor_is_told_every_failure_and_the_old_node_keeps_its_work,
    ];

    #[ignore = "slow"]
    workers_and_their_images: Lab::bare(1, 2) => [
        startup::a_new_server_gets_the_images_that_only_the_old_one_had_or_the_plan_says_what_stays_down,
        engine_layouts::an_erase_must_reach_the_layers_that_containerd_keeps,
    ];

    #[ignore = "slow"]
    workers_and_their_networks:
        Lab::start_with(Options { second_network: true, ..Options::sized(1, 2) }) => [
        networks::an_overlay_that_passes_nothing_stops_the_job_until_it_does,
        networks::a_node_keeps_the_addresses_that_it_joined_with,
    ];

    #[ignore = "slow"]
    tasks_that_do_not_start: Lab::start() => [
        startup::what_would_not_start_blocks_a_drain_until_it_is_mended_and_images_go_first,
        startup::what_cannot_be_known_is_said_and_abort_brings_back_what_did_not_start,
        inspect::a_drain_seen_locally_and_lost_doubled_and_absent_nodes,
    ];

    #[ignore = "slow"]
    health_before_and_after: Lab::bare(1, 2) => [
        compare::the_panels_containers_run_again_after_a_roll_of_its_only_manager,
        compare::a_roll_stops_at_what_it_has_broken_and_its_abort_ends_and_fails,
        compare::a_container_is_put_back_on_the_overlay_that_its_node_has_left,
    ];

    #[ignore = "slow"]
    holds_and_reboots: Lab::bare(1, 2) => [
        traces::doctor_finds_what_temporary_constraints_have_left_and_its_cure_works,
        traces::a_hold_leaves_nothing_behind_keeps_the_operators_pin_and_sees_a_stray,
        host_tools::a_reboot_is_asked_of_dnf_and_a_refused_one_is_reported,
    ];

    // Host keys, and swarms that were built by hand.

    #[ignore = "slow"]
    by_hand_with_one_alias: Lab::start() => [
        any_swarm::an_unknown_or_changed_key_is_trusted_only_by_its_checked_fingerprint,
        any_swarm::every_command_works_from_one_alias_and_a_wrong_key_is_refused,
    ];

    #[ignore = "slow"]
    by_hand_with_an_ssh_config: Lab::bare(3, 2) => [
        ssh_config::it_logs_in_with_whatever_ssh_logs_in_with,
        ssh_config::nodes_are_reached_by_alias_proxy_or_through_the_destination_and_always_pinned,
        ssh_config::a_certificate_may_name_the_node_and_a_host_behind_a_working_proxy_can_be_dead,
        any_swarm::a_machine_of_another_swarm_is_not_taken_for_the_node_of_its_name,
    ];

    #[ignore = "slow"]
    patching: Lab::start_with(Options { package_tools: true, ..Options::bare(1, 1) }) => [
        patch::apt_installs_kernels_keeps_edits_and_holds_and_stays_in_dockers_major,
        patch::an_interrupted_dpkg_is_finished_and_a_failure_is_no_success,
        patch::dnf_does_the_same_and_any_other_system_is_refused,
    ];

    #[ignore = "slow"]
    by_hand_rolled_and_retired: Lab::bare(3, 2) => [
        roll::a_failure_stops_the_roll_there_and_host_alone_is_enough,
        any_swarm::nodes_that_no_config_names_are_retired_added_and_removed,
    ];

    #[ignore = "slow"]
    by_hand_on_a_first_run: Lab::bare(3, 2) => [
        any_swarm::a_first_run_finds_the_managers_from_a_worker_and_without_a_leader,
        recovery::a_machine_that_never_saw_the_swarm_recovers_it_by_the_managers_addresses,
    ];

    #[ignore = "slow"]
    by_hand_with_new_keys_and_spare_workers: Lab::start() => [
        rekey::hosts_make_new_keys_of_every_type_and_no_login_fails,
        recovery::without_a_provisioner_the_spare_workers_hold_the_seats,
    ];

    #[ignore = "slow"]
    by_hand_with_edits_to_sshd: Lab::bare(3, 0) => [
        rekey_leftovers::a_pending_edit_anywhere_is_refused_and_rewritten_files_keep_their_owners,
        rekey_leftovers::going_back_does_not_take_in_an_edit_that_was_made_during_the_switch,
        any_swarm::a_destination_that_splits_off_or_starts_afresh_does_not_pass_for_the_swarm,
    ];

    #[ignore = "slow"]
    keys_from_terraform: Lab::sized(3, 1) => [
        rekey::terraforms_keys_are_rotated_and_its_state_stays_true,
        rekey::keys_that_terraform_already_has_are_installed_on_running_servers,
        adoption::init_from_a_host_finds_servers_that_make_their_own_keys,
    ];
}
