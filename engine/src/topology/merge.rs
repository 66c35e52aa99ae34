//! Lays one value over another.

use crate::config::{Field, Kind, Value};

/// The fields of a component's declaration that belong to its place in the machine, not to its type.
pub(super) const PLACEMENT: [&str; 2] = ["count", "clock"];

/// Changes `base` field by field. A value of another type replaces the old one, unless that comes from a later file.
pub(super) fn merge(base: &mut Value, change: &Value) {
    if let (Kind::Text(name), Kind::Record(None, _)) = (&base.kind, &change.kind) {
        base.kind = Kind::Record(Some(name.clone()), Vec::new());
    }
    let may_replace = change.origin.source.depth <= base.origin.source.depth;
    match (&mut base.kind, &change.kind) {
        (Kind::Record(old, fields), Kind::Record(new, changes)) if new.is_none() || old.is_none() || old == new => {
            for change in changes {
                match fields.iter_mut().find(|field| field.name == change.name) {
                    Some(field) => merge(&mut field.value, &change.value),
                    None => fields.push(change.clone()),
                }
            }
            if new.is_some() {
                old.clone_from(new);
            }
        }
        (Kind::Record(Some(old), _), Kind::Text(new)) if old == new => {}
        _ if !may_replace => {}
        (Kind::Record(Some(_), fields), _) if !is_removed(change) => {
            let is_kept = |field: &Field| PLACEMENT.contains(&&*field.name) && change.field(&field.name).is_none();
            let kept: Vec<Field> = fields.drain(..).filter(is_kept).collect();
            *base = change.clone();
            if !kept.is_empty() {
                merge(base, &change.with(Kind::Record(None, kept)));
            }
        }
        _ => *base = change.clone(),
    }
}

/// Whether a component or a link was deleted.
pub(super) fn is_removed(declaration: &Value) -> bool {
    matches!(&declaration.kind, Kind::Text(text) if text == "Remove")
}
