//! A job's record in format 1 and in JSON output: one flat object, with the fields of every phase.
//! Only `servicing` and `rekeying` are objects of their own.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{
    Admission, Departure, Disposal, Evacuation, Handover, JobRecord, Progress, Provisioning,
    Publication, Rebalance, Rekeying, Servicing, Substitution, Verification,
};

#[derive(Serialize, Deserialize)]
struct Flat {
    #[serde(flatten, with = "JobRecord")]
    common: JobRecord,
    #[serde(flatten)]
    evacuation: Evacuation,
    #[serde(flatten)]
    departure: Departure,
    #[serde(flatten)]
    substitution: Substitution,
    #[serde(flatten)]
    provisioning: Provisioning,
    #[serde(flatten)]
    admission: Admission,
    #[serde(flatten)]
    publication: Publication,
    #[serde(flatten)]
    verification: Verification,
    #[serde(flatten)]
    handover: Handover,
    #[serde(flatten)]
    disposal: Disposal,
    #[serde(flatten)]
    rebalance: Rebalance,
    #[serde(default, skip_serializing_if = "is_default")]
    servicing: Servicing,
    #[serde(default, skip_serializing_if = "is_default")]
    rekeying: Rekeying,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Serialize for JobRecord {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let flat = Flat {
            common: self.clone(),
            evacuation: self.evacuation().clone(),
            departure: self.departure().clone(),
            substitution: self.substitution().clone(),
            provisioning: self.provisioning().clone(),
            admission: self.admission().clone(),
            publication: self.publication().clone(),
            verification: self.verification().clone(),
            handover: self.handover().clone(),
            disposal: self.disposal().clone(),
            rebalance: self.rebalance().clone(),
            servicing: self.servicing().clone(),
            rekeying: self.rekeying().clone(),
        };
        flat.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for JobRecord {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let flat = Flat::deserialize(deserializer)?;
        let mut work = Self { progress: Progress::new(flat.common.approved.job), ..flat.common };
        work.update_if_any(|it| *it = flat.evacuation);
        work.update_if_any(|it| *it = flat.departure);
        work.update_if_any(|it| *it = flat.substitution);
        work.update_if_any(|it| *it = flat.provisioning);
        work.update_if_any(|it| *it = flat.admission);
        work.update_if_any(|it| *it = flat.publication);
        work.update_if_any(|it| *it = flat.verification);
        work.update_if_any(|it| *it = flat.handover);
        work.update_if_any(|it| *it = flat.disposal);
        work.update_if_any(|it| *it = flat.rebalance);
        work.update_if_any(|it| *it = flat.servicing);
        work.update_if_any(|it| *it = flat.rekeying);
        Ok(work)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_comparison_is_stored_as_a_checksum_or_null_or_fixed_words() {
        let handed_over = json!({ "a": "0f3c", "b": null, "c": "not compared" });
        let stored = json!({ "approved": { "job": "retire" }, "handed_over": handed_over });
        let work: JobRecord = serde_json::from_value(stored).unwrap();
        let read: Vec<_> = work.handover().handed_over.values().cloned().collect();
        use crate::plan::record::Comparison::{GoneFromSource, NotCompared, Same};
        assert_eq!(read, [Same("0f3c".into()), GoneFromSource, NotCompared]);
        assert_eq!(json!(work)["handed_over"], handed_over);
    }
}
