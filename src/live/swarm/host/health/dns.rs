//! Questions for Docker's DNS server, which a shell can send, and its answers.

use std::collections::BTreeSet;
use std::net::IpAddr;

use swarmctl_core::cluster::health::Answer;

use super::printf_format;

/// All of them, and their answers, must fit a socket's buffer.
pub const AT_ONCE: usize = 40;
const HEADER: usize = 12;
const TYPE_A: [u8; 2] = [0, 1];
const NO_SUCH_NAME: u8 = 3;

/// Docker allows names that DNS cannot carry.
pub fn is_valid(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    name.len() < 250
        && name.split('.').all(|it| (1..64).contains(&it.len()) && it.bytes().all(is_plain))
}

/// Its ID is the name's position.
fn question(id: u8, name: &str) -> Vec<u8> {
    let mut packet = vec![0, id, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0];
    for label in name.split('.') {
        packet.push(label.len() as u8);
        packet.extend(label.bytes());
    }
    packet.extend([0, TYPE_A[0], TYPE_A[1], 0, 1]);
    packet
}

/// The questions are padded to one size, since dd cuts them apart. Docker ignores the padding.
pub fn step(names: &[&str]) -> String {
    let questions: Vec<_> = (0..).zip(names).map(|(id, name)| question(id, name)).collect();
    let size = questions.iter().map(Vec::len).max().unwrap_or_default() + 1;
    let padded = |it: &Vec<u8>| format!("{}%{}s", printf_format(it), size - it.len());
    format!(
        "resolve,{size},{},{}",
        String::from_iter(questions.iter().map(padded)),
        names.join(",")
    )
}

fn skip_name(rest: &mut &[u8]) -> Option<()> {
    loop {
        match *rest.split_off_first()? {
            0 => return Some(()),
            0xC0.. => return rest.split_off_first().map(drop),
            length => drop(rest.split_off(..usize::from(length))?),
        }
    }
}

/// Takes one message from the front, and gives its ID and its answer.
fn message(rest: &mut &[u8]) -> Option<(usize, Answer)> {
    let number =
        |bytes: &[u8], at: usize| usize::from(u16::from_be_bytes([bytes[at], bytes[at + 1]]));
    let header = rest.split_off(..HEADER)?;
    for _ in 0..number(header, 4) {
        skip_name(rest)?;
        rest.split_off(..4)?;
    }
    let mut addresses = BTreeSet::new();
    for position in 0..number(header, 6) + number(header, 8) + number(header, 10) {
        skip_name(rest)?;
        let fields = rest.split_off(..10)?;
        let data = rest.split_off(..number(fields, 8))?;
        if position < number(header, 6) && fields.starts_with(&TYPE_A) {
            addresses.insert(IpAddr::from(<[u8; 4]>::try_from(data).ok()?));
        }
    }
    let answer = match header[3] & 0x0F {
        0 | NO_SUCH_NAME => Answer::Addresses(addresses),
        // Docker passes a name that it does not know on to other servers, which may fail.
        _ => Answer::Failed("the name is not known".into()),
    };
    Some((number(header, 0), answer))
}

/// One for each name, from od's output or nslookup's.
pub fn answers(names: &[&str], lines: &[&str]) -> Vec<Answer> {
    let mut answers = vec![Answer::Silent; names.len()];
    if lines.first().is_some_and(|line| line.starts_with("name ")) {
        let paragraphs = lines[1..].split(|line| line.starts_with("name "));
        for (answer, lines) in answers.iter_mut().zip(paragraphs) {
            // The server's own address has a port, and so does not parse.
            let address =
                |line: &&str| line.strip_prefix("Address")?.split_whitespace().last()?.parse().ok();
            let addresses: BTreeSet<_> = lines.iter().filter_map(address).collect();
            if !addresses.is_empty() {
                *answer = Answer::Addresses(addresses);
            }
        }
        return answers;
    }
    let words = lines.iter().flat_map(|line| line.split_whitespace());
    let bytes: Vec<_> = words.map_while(|word| u8::from_str_radix(word, 16).ok()).collect();
    let mut rest = bytes.as_slice();
    while let Some((id, answer)) = message(&mut rest) {
        if let Some(place) = answers.get_mut(id) {
            *place = answer;
        }
    }
    answers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_are_matched_by_their_ids_and_a_missing_one_is_silence() {
        let mut reply = question(1, "web.front");
        (reply[2], reply[7]) = (0x80, 1);
        reply.extend([0xC0, 12, 0, 1, 0, 1, 0, 0, 2, 88, 0, 4, 10, 0, 1, 2]);
        let hex: String = reply.iter().map(|byte| format!(" {byte:02x}")).collect();
        let expected = [Answer::Silent, Answer::Addresses([[10, 0, 1, 2].into()].into())];
        let names = ["db.front", "web.front"];
        assert_eq!(answers(&names, &[&hex, " 00 00 80"]), expected);

        let server = "Address:\t127.0.0.11:53";
        let looked_up = ["name db.front", server, "name web.front", server, "Address: 10.0.1.2"];
        assert_eq!(answers(&names, &looked_up), expected);
    }

    #[test]
    fn a_name_cannot_add_a_step_or_an_argument() {
        assert!(is_valid("shop_web.shop_default"));
        assert!(!["a,b.c", "a b.c", "a..c", "%s.c"].into_iter().any(is_valid));
    }
}
