//! `-a NAME=VALUES`.

use std::collections::HashSet;

use base::{Result, bail, error, suggest};
use results::{AxisKind, Value};

use super::numbers;
use crate::suite::{AxisSpec, Dimension, MAX_STATES};

pub(super) struct Override {
    /// Several for `(m,n)=...`.
    pub names: Vec<String>,
    is_pow2: bool,
    /// The text of each value or range. For several names, each is a tuple.
    items: Vec<String>,
}

/// The new values of one axis.
struct Column {
    kind: AxisKind,
    values: Vec<Value>,
}

impl Override {
    pub fn parse(text: &str) -> Result<Self> {
        let parse = || {
            let Some((name, values)) = text.split_once('=') else { bail!("write NAME=VALUES, such as `n=[1,2]`") };
            let (name, is_pow2) =
                name.trim().strip_suffix("[pow2]").map_or((name.trim(), false), |name| (name.trim(), true));
            let names = inside(name, '(', ')').map_or_else(|| Ok(vec![name.to_owned()]), split)?;
            let values = values.trim();
            if values.starts_with('[') && !values.ends_with(']') {
                bail!("its list does not end with `]`");
            }
            Ok(Self { names, is_pow2, items: split(inside(values, '[', ']').unwrap_or(values))? })
        };
        parse().map_err(|cause: base::Error| error!("-a `{text}`: {cause}"))
    }

    pub fn is_for(&self, axis: &AxisSpec) -> bool {
        self.position(axis).is_some()
    }

    fn position(&self, axis: &AxisSpec) -> Option<usize> {
        self.names.iter().position(|name| *name == axis.name || *name == axis.parameter)
    }

    /// The values for `axis`, which is in `column` of `dimension`.
    fn column(&self, dimension: &Dimension, column: usize, position: usize) -> Result<Column> {
        let (axis, mut values) = (&dimension.axes[column], Vec::new());
        let kind = match (axis.kind, self.is_pow2) {
            (AxisKind::Int | AxisKind::Pow2, true) => AxisKind::Pow2,
            (_, true) => bail!("`[pow2]` is only for integers"),
            (AxisKind::Pow2, false) => AxisKind::Int,
            (kind, false) => kind,
        };
        for item in &self.items {
            let item = if self.names.len() == 1 { item.clone() } else { self.member(item, position)? };
            match kind {
                AxisKind::Int => values.extend(numbers::integers(&item)?.into_iter().map(Value::Int)),
                AxisKind::Float => values.extend(numbers::floats(&item)?.into_iter().map(Value::Float)),
                AxisKind::Pow2 => {
                    for exponent in numbers::integers(&item)? {
                        let power = u32::try_from(exponent).ok().and_then(|exponent| 2i128.checked_pow(exponent));
                        values.push(Value::Int(
                            power.ok_or_else(|| error!("{exponent} is not an exponent that gives an integer"))?,
                        ));
                    }
                }
                AxisKind::Type => {
                    values.push(choose(&item, dimension.rows.iter().map(|row| row[column].to_string()).collect())?)
                }
                AxisKind::Text if axis.choices.is_empty() => values.push(unquoted(&item).into()),
                AxisKind::Text => values.push(choose(&item, axis.choices.iter().map(ToString::to_string).collect())?),
            }
            if values.len() > MAX_STATES {
                bail!("it has more than a million values, which is the limit on states");
            }
        }
        match values.iter().find(|value| !(axis.fits)(value)) {
            Some(value) => bail!("{} does not fit its parameter, a `{}`", kind.show(value), axis.type_name),
            None => Ok(Column { kind, values }),
        }
    }

    fn member(&self, tuple: &str, position: usize) -> Result<String> {
        match inside(tuple, '(', ')').map(split).transpose()? {
            Some(mut members) if members.len() == self.names.len() => Ok(members.swap_remove(position)),
            _ => bail!("`{tuple}` is not a tuple of {} values", self.names.len()),
        }
    }
}

/// Applies each override to the axes that it names. Of two for one axis, the later counts.
pub(super) fn apply<'a>(
    overrides: impl DoubleEndedIterator<Item = &'a Override> + Clone,
    dimensions: &mut [Dimension],
) -> Result<()> {
    for dimension in dimensions {
        let mut columns = Vec::new();
        for (index, axis) in dimension.axes.iter().enumerate() {
            let Some((chosen, position)) = overrides.clone().rev().find_map(|each| Some((each, each.position(axis)?)))
            else {
                continue;
            };
            if chosen.names.len() > 1
                && dimension.axes.iter().filter(|axis| chosen.is_for(axis)).count() != chosen.names.len()
            {
                bail!("({}) are not axes that are zipped together: give each its own `-a`", chosen.names.join(", "));
            }
            let column = chosen
                .column(dimension, index, position)
                .map_err(|cause| error!("the axis `{}`: {cause}", axis.name))?;
            columns.push((index, column));
        }
        if columns.len() == dimension.axes.len() {
            replace_rows(dimension, columns)?;
        } else {
            keep_rows(dimension, &columns)?;
        }
    }
    Ok(())
}

fn replace_rows(dimension: &mut Dimension, columns: Vec<(usize, Column)>) -> Result<()> {
    let length = columns[0].1.values.len();
    if columns.iter().any(|(_, column)| column.values.len() != length) {
        let names: Vec<_> = dimension.axes.iter().map(|axis| axis.name.as_str()).collect();
        bail!("the axes {} are zipped, so they need the same number of values", names.join(" and "));
    }
    let mut seen = HashSet::new();
    let rows = (0..length).map(|row| columns.iter().map(|(_, column)| column.values[row].clone()).collect::<Vec<_>>());
    dimension.rows = rows.filter(|row| seen.insert(format!("{row:?}"))).collect();
    for (index, column) in columns {
        dimension.axes[index].kind = column.kind;
    }
    Ok(())
}

fn keep_rows(dimension: &mut Dimension, columns: &[(usize, Column)]) -> Result<()> {
    for (index, column) in columns {
        let present: HashSet<_> = dimension.rows.iter().map(|row| row[*index].to_string()).collect();
        if let Some(value) = column.values.iter().find(|value| !present.contains(&value.to_string())) {
            let names = dimension.axes.iter().map(|axis| axis.name.as_str()).collect::<Vec<_>>().join(",");
            bail!(
                "no row of the zipped axes ({names}) has {}={value}: give whole rows, as in `-a '({names})=[(...)]'`",
                dimension.axes[*index].name
            );
        }
        let wanted: HashSet<_> = column.values.iter().map(ToString::to_string).collect();
        dimension.rows.retain(|row| wanted.contains(&row[*index].to_string()));
    }
    Ok(())
}

/// The one of `choices` that `item` means: itself, itself in another case, or the same number.
fn choose(item: &str, choices: Vec<String>) -> Result<Value> {
    let text = unquoted(item);
    let number = numbers::integer(text).map(|number| number.to_string());
    let alike: Vec<_> =
        choices.iter().filter(|choice| choice.eq_ignore_ascii_case(text) || number.as_ref() == Ok(choice)).collect();
    match (choices.iter().find(|choice| *choice == text), &alike[..]) {
        (Some(choice), _) | (None, &[choice]) => Ok(choice.as_str().into()),
        _ => bail!("`{text}` is not one of its values: {}", suggest::nearest(text, &choices)),
    }
}

fn inside(text: &str, open: char, close: char) -> Option<&str> {
    text.strip_prefix(open)?.strip_suffix(close)
}

fn unquoted(item: &str) -> &str {
    inside(item, '"', '"').or(inside(item, '\'', '\'')).unwrap_or(item)
}

/// Splits at commas that are outside quotes and brackets, such as those of `Tile<4, 8>`.
fn split(list: &str) -> Result<Vec<String>> {
    let (mut items, mut item, mut quote, mut closers) = (Vec::new(), String::new(), None, Vec::new());
    for c in list.chars().chain([',']) {
        let starts_value = item.trim_end().chars().next_back().is_none_or(|last| matches!(last, '(' | ','));
        match (quote, c) {
            (Some(open), _) => quote = (c != open).then_some(open),
            (None, '"' | '\'') if starts_value => quote = Some(c),
            (None, '(') => closers.push(')'),
            (None, '[') => closers.push(']'),
            (None, '<') => closers.push('>'),
            (None, ',') if closers.is_empty() => {
                items.push(std::mem::take(&mut item).trim().to_owned());
                continue;
            }
            (None, _) => drop(closers.pop_if(|closer| *closer == c)),
        }
        item.push(c);
    }
    if !item.is_empty() {
        bail!("a quote or a bracket is not closed: put quotes around a string that holds one");
    }
    if items.len() > 1 && items.last().is_some_and(String::is_empty) {
        items.pop();
    }
    if items.iter().any(String::is_empty) {
        bail!("a value is missing");
    }
    if let Some(item) = items
        .iter()
        .skip(1)
        .find(|item| item.len() == 3 && item.starts_with('0') && item.bytes().all(|byte| byte.is_ascii_digit()))
    {
        bail!(
            "commas part values, so `{item}` would be one of its own: write thousands as `1_000`, or put quotes around a string"
        );
    }
    Ok(items)
}
