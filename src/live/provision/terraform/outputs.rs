//! Host keys in Terraform outputs, in the shapes that people write them.

use serde_json::Value;
use swarmctl_core::cluster::HostKey;

use crate::live::keys::pins::bare_host;

/// One key of an output, and what it is filed under.
pub struct OutputKey {
    /// Its map key, the hosts of its known_hosts line, and the fields beside it.
    pub names: Vec<String>,
    /// Its place in a list.
    pub position: Option<usize>,
    pub key: HostKey,
}

fn lines(text: &str) -> impl Iterator<Item = OutputKey> {
    text.lines().filter(|line| !line.trim_start().starts_with(['#', '@'])).filter_map(|line| {
        if let Some(key) = HostKey::parse(line) {
            return Some(OutputKey { names: Vec::new(), position: None, key });
        }
        let (hosts, key) = line.trim().split_once(char::is_whitespace)?;

        let names = hosts.split(',').map(|name| bare_host(name).to_owned()).collect();
        Some(OutputKey { names, position: None, key: HostKey::parse(key)? })
    })
}

fn within(value: &Value) -> Vec<OutputKey> {
    let Value::Object(fields) = value else {
        return value.as_str().into_iter().flat_map(lines).collect();
    };
    let texts = || fields.values().filter_map(Value::as_str);
    let names: Vec<_> =
        texts().filter(|text| swarmctl_core::cluster::is_host(text)).map(str::to_owned).collect();
    let keys = texts().flat_map(lines);
    keys.map(|it| OutputKey { names: [it.names, names.clone()].concat(), ..it }).collect()
}

pub fn entries(value: &Value) -> Vec<OutputKey> {
    match value {
        Value::Array(items) => {
            let placed = items.iter().enumerate().flat_map(|(at, item)| {
                within(item).into_iter().map(move |entry| OutputKey { position: Some(at), ..entry })
            });
            placed.collect()
        }
        Value::Object(map) => {
            let named = map.iter().flat_map(|(name, item)| {
                within(item).into_iter().map(move |entry| OutputKey {
                    names: [entry.names, vec![name.clone()]].concat(),
                    ..entry
                })
            });
            named.collect()
        }
        _ => within(value),
    }
}

/// A position counts only in a list that names no host, and only if the outputs hold one such list.
pub fn key_of(outputs: &[&Value], names: &[&str], index: Option<usize>) -> Option<HostKey> {
    let all: Vec<_> = outputs.iter().flat_map(|value| entries(value)).collect();
    let is_named = |entry: &&OutputKey| {
        entry.names.iter().any(|name| names.iter().any(|ours| ours.eq_ignore_ascii_case(name)))
    };
    let mut placed = all
        .iter()
        .filter(|entry| entry.names.is_empty() && index.is_some() && entry.position == index);
    let only_placed = placed.next().filter(|_| placed.next().is_none());
    all.iter().find(is_named).or(only_placed).map(|entry| entry.key.clone())
}

#[cfg(test)]
pub mod tests {
    use serde_json::json;

    use super::*;

    pub fn key(seed: u8) -> String {
        ssh_key::PublicKey::from(ssh_key::public::Ed25519PublicKey([seed; 32]))
            .to_openssh()
            .unwrap()
    }

    #[test]
    fn every_usual_shape_gives_the_same_key() {
        let (other, ours) = (key(1), key(2));
        let shapes = [
            json!({ "m1": other, "M2": format!("{ours} root@m2\n") }),
            json!({ "10.0.0.1": other, "10.0.0.2": ours }),
            json!([other, format!("{ours}\n")]),
            json!([format!("10.0.0.2 {ours}"), format!("10.0.0.1 {other}")]),
            json!(format!("# pins\r\n10.0.0.1 {other}\r\n\r\nalias,[10.0.0.2]:2222 {ours}\r\n")),
            json!({ "a": { "ip": "10.0.0.1", "key": other }, "b": { "ip": "10.0.0.2", "key": ours } }),
        ];
        for shape in shapes {
            assert_eq!(
                key_of(&[&shape], &["m2", "10.0.0.2"], Some(1)).unwrap().openssh,
                ours,
                "{shape}"
            );
        }
    }

    #[test]
    fn a_guess_is_no_pin() {
        let (list, named) =
            (json!([key(1), key(2)]), json!([format!("a {}", key(1)), format!("b {}", key(2))]));
        assert_eq!(key_of(&[&list, &list], &["m2"], Some(1)), None);
        assert_eq!(key_of(&[&named], &["m2"], Some(1)), None);
        assert_eq!(key_of(&[&json!(format!("@revoked m2 {}", key(2)))], &["m2"], None), None);
    }
}
