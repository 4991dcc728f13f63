use super::{Cache, Parsed, Parser, Validator, dump, text};
use crate::agreement::check_json;
use crate::formats::Reading;

fn is_valid(text: &str) -> bool {
    let validated =
        Parser::new(text.as_bytes(), Validator, true).value(0, 0).is_some_and(|(end, ())| end == text.len());
    assert_eq!(validated, Parsed::default().whole(text.as_bytes()).is_some(), "{text}");
    validated
}

#[test]
fn lists_of_integers_are_validated_at_every_alignment() {
    for padding in 0..40 {
        let start = format!("[1{}", ",23".repeat(padding));
        for (rest, expected) in
            [(",0,10]", true), (", 5,1.5]", true), (",01,2]", false), (",,2]", false), (",]", false)]
        {
            assert_eq!(is_valid(&format!("{start}{rest}")), expected, "{start}{rest}");
        }
    }
}

#[test]
fn limits_are_exact() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(is_valid(&nested(512)) && !is_valid(&nested(513)));
    for (inner, expected) in
        [(r#"{"a": [1, {}], "b": []}"#, true), ("[1,]", false), ("[1 2]", false), ("{1:2}", false), ("[}", false)]
    {
        assert_eq!(is_valid(&format!("{}{inner}{}", "[".repeat(100), "]".repeat(100))), expected, "{inner}");
    }
    assert!(is_valid(&"9".repeat(4300)) && !is_valid(&"9".repeat(4301)));
}

#[test]
fn numbers_of_every_length_equal_those_of_the_standard_library() {
    let digits = "9876543210987654321098765";
    for length in 1..digits.len() {
        for point in 1..length {
            let (whole, fraction) = digits[..length].split_at(point);
            check_json(format!("[{whole},-{whole}{fraction},{whole}.{fraction},-0.{fraction}e-{point}]").as_bytes());
        }
    }
}

#[test]
fn a_layout_is_learnt_and_never_hides_a_field() {
    let mut cache = Cache::<Reading>::default();
    let mut read = |text: &str| {
        let record = format!(r#"{{"response":"{text}","done":false}}"#);
        cache.read(record.as_bytes(), false).map(|(json, reading)| (json.from_layout, reading.fails))
    };
    assert_eq!([read("a"), read("bc"), read("def")], [Some((false, false)), Some((false, false)), Some((true, false))]);
    assert_eq!(read(r"a\"), None);
    assert_eq!(read(r#"a","error":"x"#), Some((false, true)));
}

#[test]
fn dumping_spells_values_as_python_does() {
    let mut out = Vec::new();
    dump(br#"{ "a": 1, "b": [1e22, 1.50, -0, "\u00e9\u0001\/"], "a": 2 }"#, &mut out);
    assert_eq!(text::clean(&out), r#"{"a":2,"b":[1e+22,1.5,0,"é\u0001/"]}"#);
}
