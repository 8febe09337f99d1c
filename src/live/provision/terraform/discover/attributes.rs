//! What a resource's attributes say about it, judged by the words that providers have in common.
//!
//! `terraform show -json` lists every attribute of a resource's schema, whether it is set or not.

use std::net::IpAddr;

use ipnet::IpNet;

use super::state::Resource;
use crate::live::provision::terraform::json::walk;

const SERVER_TYPES: &str = "server instance instances droplet machine vm container qemu lxc";
/// These have an image and a size too, but describe many servers or none.
const NOT_SERVER_TYPES: &str =
    "template configuration group pool set cluster fleet image snapshot volume disk";
const IMAGE_WORDS: &str = "image ami os template ostemplate clone iso snapshot boot bios blueprint";
const SIZE_WORDS: &str = "cpu cpus vcpu vcpus cores memory ram flavor shape plan";
const SIZE_KEYS: &str = "instance_type server_type machine_type commercial_type vm_size";
const FIRST_BOOT_KEYS: &str = "user_data userdata custom_data cloud_init cloudinit ssh_key \
                               sshkeys key_name key_pair authorized_keys";

const ADDRESS_WORDS: &str = "ip ips ipv ipconfig addr address addresses";
/// Below one of these, an address is somebody else's, or is whatever the author chose to put there.
const FOREIGN_WORDS: &str = "gateway gw dns nameserver nameservers netmask route routes rule \
                             rules source destination allowed remote peer bastion host hosts \
                             target targets backend ports ingress egress forward label labels tag \
                             tags metadata env environment user extra vars variables input output \
                             triggers keepers";
/// Below one of these, an address is the one that was asked for, or a spare one.
const REQUEST_WORDS: &str =
    "advanced config create initialization customize associate alias secondary";

const HOST_NAME_KEYS: &str = "hostname host_name hostname_label computer_name fqdn private_dns";
const NAME_KEYS: &str = "name label display_name vm_name";
const ID_WORDS: &str = "id ids instance port";

/// An address that a resource has, as opposed to one that it mentions.
pub struct OwnAddress {
    pub ip: IpAddr,
    /// A path reads like `network.0.ip`. There is none if no path leads to the address alone.
    pub path: Option<String>,
    /// It is an argument, which the provider may also report in an attribute that it computes.
    pub is_request: bool,
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

/// `ipv4_address` has the words `ipv` and `address`.
fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty())
}

pub fn has_word(text: &str, list: &str) -> bool {
    words(text).any(|word| is_in(list, word))
}

/// Its strings and numbers at the paths that `is_wanted` accepts.
fn values_at(resource: &Resource, is_wanted: impl Fn(&[String]) -> bool) -> Vec<String> {
    let mut found = Vec::new();
    walk(resource.values(), &mut Vec::new(), &mut |path, text| {
        found.extend(is_wanted(path).then(|| text.to_owned()));
    });
    found
}

/// A server boots from an image, has a size, takes keys or a script at its first boot, and has a
/// type that says so. No provider shows all four every time, and little else shows two.
pub fn is_server(resource: &Resource) -> bool {
    // `google_compute_instance_from_template` is an instance.
    let kind = resource.kind().split("_from_").next().unwrap_or_default();
    let has_key = |fits: &dyn Fn(&str) -> bool| {
        resource.values().as_object().is_some_and(|values| values.keys().any(|key| fits(key)))
    };
    let signs = [
        words(kind).rfind(|word| *word != "v").is_some_and(|word| is_in(SERVER_TYPES, word)),
        has_key(&|key| has_word(key, IMAGE_WORDS)),
        // A volume's size is a number.
        has_key(&|key| has_word(key, SIZE_WORDS) || is_in(SIZE_KEYS, key))
            || resource.text("/size").is_some(),
        has_key(&|key| FIRST_BOOT_KEYS.split(' ').any(|part| key.contains(part))),
    ];
    !has_word(kind, NOT_SERVER_TYPES) && signs.into_iter().filter(|sign| *sign).count() >= 2
}

/// One host's address, with or without the length of its network's prefix.
pub fn parse_address(text: &str) -> Option<IpAddr> {
    let ip = text.parse().ok().or_else(|| {
        let net: IpNet = text.parse().ok()?;
        let is_range = net.addr() == net.network() && net.prefix_len() < net.max_prefix_len();
        (!is_range).then(|| net.addr())
    })?;
    let is_link_local = match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    };
    (!ip.is_unspecified() && !ip.is_loopback() && !is_link_local).then_some(ip)
}

pub fn own_addresses(resource: &Resource) -> Vec<OwnAddress> {
    let mut found = Vec::new();
    walk(resource.values(), &mut Vec::new(), &mut |path, text| {
        let has = |list| path.iter().any(|step| has_word(step, list));
        if !has(ADDRESS_WORDS) || has(FOREIGN_WORDS) {
            return;
        }
        let is_request = has(REQUEST_WORDS);
        if let Some(ip) = parse_address(text) {
            let is_readable = !path.iter().any(|step| step.contains('.'));
            found.push(OwnAddress { ip, path: is_readable.then(|| path.join(".")), is_request });
        }
        // Proxmox writes `ip=10.0.0.5/24,gw=10.0.0.1`.
        let settings = text.split(',').filter_map(|setting| setting.split_once('='));
        let settings = settings.filter(|(key, _)| has_word(key, ADDRESS_WORDS));
        let addresses = settings.filter_map(|(_, value)| parse_address(value.trim()));
        found.extend(addresses.map(|ip| OwnAddress { ip, path: None, is_request: true }));
    });
    found
}

/// What a server may be called.
pub fn names(resource: &Resource) -> Vec<String> {
    values_at(resource, |path| match path {
        [.., key] if is_in(HOST_NAME_KEYS, key) => true,
        [key] => is_in(NAME_KEYS, key),
        [map, key] => has_word(map, "tags labels") && is_in(NAME_KEYS, key),
        _ => false,
    })
}

pub fn id(resource: &Resource) -> Option<String> {
    let id = &resource.values()["id"];
    resource.text("/id").map(Into::into).or(id.as_number().map(ToString::to_string))
}

/// Its own ID, and those of its interfaces.
pub fn own_ids(resource: &Resource) -> Vec<String> {
    let keys = "id port network_interface_id primary_network_interface_id";
    values_at(resource, |path| path.last().is_some_and(|key| is_in(keys, key)))
}

/// The values by which it may refer to other resources.
pub fn references(resource: &Resource) -> Vec<String> {
    // Hetzner's `public_net.0.ipv4` holds an ID.
    let may_refer = |step: &String| has_word(step, ID_WORDS) || has_word(step, ADDRESS_WORDS);
    values_at(resource, |path| path != ["id"] && path.iter().any(may_refer))
}
