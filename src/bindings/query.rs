//! The fields and the `where` that `streamfold._engine.query` describes.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use super::paths::path_from;
use crate::json::{Kind, Parsed, items};
use crate::query::{Condition, Field, Filter, Number, OneOf, Operand, Provenance, Test};

pub fn fields_from(fields: &[Bound<PyAny>]) -> PyResult<Vec<Field>> {
    let field_from = |field: &Bound<PyAny>| {
        Ok(match field.extract::<&str>() {
            Ok("@path") => Field::Of(Provenance::Path),
            Ok("@line") => Field::Of(Provenance::Line),
            Ok("@record") => Field::Of(Provenance::Record),
            Ok("@time") => Field::Of(Provenance::Time),
            _ => Field::Own(path_from(field)?),
        })
    };
    fields.iter().map(field_from).collect()
}

pub fn filter_from(filter: &Bound<PyAny>) -> PyResult<Filter> {
    let (fields, alternatives): (Vec<Bound<PyAny>>, Vec<Vec<Bound<PyAny>>>) = filter.extract()?;
    let alternatives = alternatives.iter().map(|conditions| conditions.iter().map(condition_from).collect());
    Ok(Filter::new(&fields_from(&fields)?, alternatives.collect::<PyResult<_>>()?))
}

fn condition_from(condition: &Bound<PyAny>) -> PyResult<Condition> {
    let (field, operator, operand, is_time, is_negated): (_, PyBackedStr, Vec<u8>, bool, _) = condition.extract()?;
    let mut parsed = Parsed::default();
    let operand = parsed.whole(&operand).ok_or_else(|| PyValueError::new_err("an operand must be JSON"))?.token(0);
    let values = || {
        let mut values = OneOf::default();
        items(operand).for_each(|item| values.add(item));
        values
    };
    let test = match &*operator {
        "in" => Test::In(values()),
        "contains" => Test::contains(values()),
        order => {
            let operand = match operand.kind() {
                Kind::String => Operand::String(operand.decoded(&mut Vec::new()).to_vec()),
                _ if is_time && let Some(time) = operand.integer() => Operand::Time(time),
                _ => Operand::Number(Number::of(operand)),
            };
            Test::Order(operand, ['<', '=', '>'].map(|sign| order.contains(sign)))
        }
    };
    Ok(Condition { field, test, is_negated })
}
