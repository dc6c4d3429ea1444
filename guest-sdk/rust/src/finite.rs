//! Refuses NaN and infinity, which `serde_json` writes as null. A judge would take that null for
//! the system's answer.

use serde::ser::{self, Error as _, Serialize, Serializer};
use serde_json::{Error, Result};

/// Fails if `value` holds a number that JSON cannot.
pub fn check(value: &(impl Serialize + ?Sized)) -> Result<()> {
    value.serialize(Finite)
}

/// A serializer that writes nothing.
struct Finite;

/// Defines methods that look at none of their arguments.
macro_rules! accept {
    ($result:ty = $value:expr; $($method:ident($($argument:ty),*))*) => {
        $(fn $method(self, $(_: $argument),*) -> Result<$result> {
            Ok($value)
        })*
    };
}

/// Defines methods that check their last argument, which follows those that are listed.
macro_rules! descend {
    ($receiver:ty; $($method:ident($($argument:ty),*))*) => {
        $(fn $method<T: Serialize + ?Sized>(self: $receiver, $(_: $argument,)* value: &T) -> Result<()> {
            check(value)
        })*
    };
}

/// Implements the traits for the parts of a compound value.
macro_rules! compound {
    ($($kind:ident: $($method:ident($($argument:ty),*))*;)*) => {
        $(impl ser::$kind for Finite {
            type Ok = ();
            type Error = Error;

            descend!(&mut Self; $($method($($argument),*))*);
            accept!(() = (); end());
        })*
    };
}

compound! {
    SerializeSeq: serialize_element();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeTupleVariant: serialize_field();
    SerializeMap: serialize_key() serialize_value();
    SerializeStruct: serialize_field(&'static str);
    SerializeStructVariant: serialize_field(&'static str);
}

impl Serializer for Finite {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn serialize_f32(self, number: f32) -> Result<()> {
        self.serialize_f64(number.into())
    }

    fn serialize_f64(self, number: f64) -> Result<()> {
        if number.is_finite() {
            return Ok(());
        }
        Err(Error::custom(if number.is_nan() { "it holds NaN" } else { "it holds infinity" }))
    }

    accept! { () = ();
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_none() serialize_unit() serialize_unit_struct(&'static str)
        serialize_unit_variant(&'static str, u32, &'static str)
    }

    accept! { Self = Finite;
        serialize_seq(Option<usize>) serialize_map(Option<usize>) serialize_tuple(usize)
        serialize_tuple_struct(&'static str, usize) serialize_struct(&'static str, usize)
        serialize_tuple_variant(&'static str, u32, &'static str, usize)
        serialize_struct_variant(&'static str, u32, &'static str, usize)
    }

    descend! { Self;
        serialize_some() serialize_newtype_struct(&'static str)
        serialize_newtype_variant(&'static str, u32, &'static str)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Serialize;

    use crate::Call;

    #[derive(Serialize)]
    struct Pair(u128, f32);

    #[derive(Serialize)]
    enum Shape {
        Alone(Option<f64>),
        Tuple(Pair, (char, f64)),
        Named { scores: BTreeMap<&'static str, Vec<f64>> },
    }

    #[test]
    fn a_number_that_json_lacks_is_refused_at_any_depth() {
        for (number, problem) in [
            (1.5, None),
            (f64::NAN, Some("it holds NaN")),
            (f64::NEG_INFINITY, Some("it holds infinity")),
        ] {
            for shape in [
                Shape::Alone(Some(number)),
                Shape::Tuple(Pair(1, number as f32), ('a', 0.0)),
                Shape::Tuple(Pair(1, 0.0), ('a', number)),
                Shape::Named { scores: [("a", vec![0.0, number])].into() },
            ] {
                let error = Call::default().record_artifact("a/v1", &shape).err();
                assert_eq!(error.map(|error| error.to_string()).as_deref(), problem);
            }
        }
    }
}
