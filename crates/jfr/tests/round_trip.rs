//! What the writer writes, the reader reads; and damaged bytes give errors.

use proptest::prelude::*;
use tailcone_jfr::write::{Class, Datum, EventSpec, FieldSpec, FrameKind, StackFrame, Writer};
use tailcone_jfr::{Error, Recording, Result};

const ORIGIN: i64 = 1_700_000_000_000_000_000;

#[derive(Clone, Debug, PartialEq)]
struct Row {
    time: i64,
    long: i64,
    int: i32,
    text: Option<String>,
    functions: Vec<String>,
}

fn write(rows: &[Row]) -> Result<Vec<u8>> {
    let mut writer = Writer::new(Vec::new(), ORIGIN);
    let fields = [FieldSpec::new("long", "long"), FieldSpec::new("int", "int"), FieldSpec::string("text")];
    let spec = fields.into_iter().fold(EventSpec::new("test.Row").stack_trace(), EventSpec::field);
    let event = writer.declare_event(spec)?;
    let class = writer.class(Class { name: "app", ..Class::default() })?;
    for row in rows {
        let frame = |name: &String| {
            Ok(StackFrame { method: writer.method(class, name)?, line: None, offset: 0, kind: FrameKind::Native })
        };
        let frames = row.functions.iter().map(frame).collect::<Result<Vec<_>>>()?;
        let stack = Datum::Ref(writer.stack_trace(&frames, false)?);
        let text = row.text.as_deref().map_or(Datum::Null, Datum::Str);
        writer.event(event, row.time, &[stack, Datum::Int(row.long), Datum::Int(row.int.into()), text])?;
    }
    writer.finish()
}

fn read(bytes: Vec<u8>) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for chunk in Recording::from_bytes(bytes)?.chunks() {
        for event in chunk?.events() {
            let event = event?;
            let frames = event.get("stackTrace")?.as_object().map(|stack| stack.frames()).transpose()?;
            rows.push(Row {
                time: event.start_nanos()?.wrapping_sub(ORIGIN),
                long: event.get("long")?.as_i64().unwrap_or_default(),
                int: event.get("int")?.as_i64().unwrap_or_default() as i32,
                text: event.get("text")?.into_str().map(Into::into),
                functions: frames.into_iter().flatten().map(|frame| Ok(frame?.method.into())).collect::<Result<_>>()?,
            });
        }
    }
    Ok(rows)
}

fn rows() -> impl Strategy<Value = Vec<Row>> {
    let text = proptest::option::of(".{0,200}");
    let row = (0..1_i64 << 50, any::<i64>(), any::<i32>(), text, proptest::collection::vec("[a-c]{1,2}", 0..5));
    proptest::collection::vec(
        row.prop_map(|(time, long, int, text, functions)| Row { time, long, int, text, functions }),
        0..20,
    )
}

proptest! {
    #[test]
    fn values_survive(rows in rows()) {
        prop_assert_eq!(read(write(&rows)?)?, rows);
    }

    #[test]
    fn a_cut_file_is_an_error(rows in rows(), cut in any::<prop::sample::Index>()) {
        let mut bytes = write(&rows)?;
        bytes.truncate(cut.index(bytes.len()));
        prop_assert!(read(bytes).is_err());
    }

    #[test]
    fn a_changed_byte_gives_an_error_or_a_bounded_result(rows in rows(), at in any::<prop::sample::Index>(), byte: u8) {
        let mut bytes = write(&rows)?;
        let size = bytes.len();
        bytes[at.index(size)] = byte;
        prop_assert!(read(bytes).map_or(true, |rows| rows.len() < size));
    }
}

#[test]
fn every_chunk_defines_the_constants_that_it_uses() -> Result<()> {
    let row = |time| Row { time, long: 1, int: -1, text: Some("x".repeat(1 << 20)), functions: vec!["main".into()] };
    let rows: Vec<_> = (0..20).map(row).collect();
    let bytes = write(&rows)?;
    assert_eq!(Recording::from_bytes(bytes.clone())?.chunks().count(), 3);
    assert!(read(bytes)? == rows);
    Ok(())
}

#[test]
fn a_refused_event_leaves_the_file_whole() -> Result<()> {
    let mut writer = Writer::new(Vec::new(), ORIGIN);
    let event = writer.declare_event(EventSpec::new("test.Row").field(FieldSpec::new("long", "long")))?;
    assert!(matches!(writer.event(event, 0, &[Datum::Str("seven")]), Err(Error::Mismatch(_))));
    assert!(matches!(writer.declare_event(EventSpec::new("test.Row")), Err(Error::Mismatch(_))));
    writer.event(event, 0, &[Datum::Int(7)])?;
    assert_eq!(read(writer.finish()?)?.iter().map(|row| row.long).collect::<Vec<_>>(), [7]);
    Ok(())
}

tailcone_jfr::event! {
    #[derive(Debug, PartialEq)]
    struct Typed = "test.Typed" {
        time: std::time::SystemTime = "startTime",
        size: u16 = "size",
        text: Option<String> = "text",
        absent: Option<bool> = "absent",
    }
}

#[test]
fn events_are_read_into_structs_or_refused_by_field() -> Result<()> {
    let mut writer = Writer::new(Vec::new(), ORIGIN);
    let spec = EventSpec::new("test.Typed").field(FieldSpec::string("text")).field(FieldSpec::new("size", "long"));
    let event = writer.declare_event(spec)?;
    writer.event(event, 5, &[Datum::Str("seven"), Datum::Int(7)])?;
    writer.event(event, 6, &[Datum::Null, Datum::Int(1 << 16)])?;
    Recording::from_bytes(writer.finish()?)?.each_chunk(|chunk| {
        let mut events = chunk.read::<Typed>();
        let time = std::time::UNIX_EPOCH + std::time::Duration::from_nanos(ORIGIN as u64 + 5);
        assert_eq!(events.next().transpose()?, Some(Typed { time, size: 7, text: Some("seven".into()), absent: None }));
        assert!(matches!(events.next(), Some(Err(Error::Field { field: "size", wanted: "u16", .. }))));
        Ok(())
    })
}
