//! The `os` library.

use perigord_runtime::options::Grants;
use perigord_runtime::{Gc, Object, Thread, Value};

use super::buffer::Buffer;
use super::builtin::{Builtin, builtin, define_if_granted, table_with_room};
use super::call::{Call, Fault, Outcome, one};
use super::io::file::{failure, report_done, report_ending};
use crate::number::Number;
use crate::semantics;
use crate::system::calendar::{self, BASE_YEAR, Fields, LocalTime};
use crate::system::{self, process, strftime, zone};

const CLOCK: &[Builtin] = &[
    builtin!("clock", |_| one(Value::float(system::processor_time()))),
    builtin!("date", date),
    builtin!("difftime", |call| one(Value::float(
        (i128::from(call.integer(1)?) - i128::from(call.integer(2)?)) as f64
    ))),
    builtin!("time", time),
];

const SYSTEM: &[Builtin] = &[
    builtin!("execute", execute),
    builtin!("exit", exit),
    builtin!("getenv", getenv),
    builtin!("remove", remove),
    builtin!("rename", rename),
    builtin!("setlocale", setlocale),
    builtin!("tmpname", tmpname),
];

/// No conversion of `os.date` writes more than this many bytes for each of its own.
const MAX_EXPANSION: usize = 16;

pub fn open(thread: &Thread) -> Gc<Object> {
    system::start_clock();
    let library = table_with_room(thread, &[], CLOCK.len());
    define_if_granted(thread, library, Grants::CLOCK, CLOCK);
    define_if_granted(thread, library, Grants::SYSTEM, SYSTEM);
    library
}

fn execute(call: &Call) -> Outcome {
    let Some(command) = call.optional(1, Call::string)? else {
        return one(Value::bool(process::run(b"exit 0").is_ok_and(|status| status.success())));
    };
    match process::run(command.bytes()) {
        Ok(status) => report_ending(call, status),
        Err(error) => failure(call, &error, None),
    }
}

fn exit(call: &Call) -> Outcome {
    let status = call.get(1).as_bool().map_or_else(|| call.integer_or(1, 0), |success| Ok(i64::from(!success)))?;
    Err(super::exit::request(call.thread, status as i32, call.get(2).is_truthy()).into())
}

fn getenv(call: &Call) -> Outcome {
    let value = std::env::var_os(system::os_string(call.string(1)?.bytes()));
    one(value.map_or(Value::NIL, |value| call.text(value.as_encoded_bytes())))
}

fn remove(call: &Call) -> Outcome {
    let name = call.string(1)?;
    let path = system::path(name.bytes());
    let is_directory = path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
    report_done(
        call,
        if is_directory { std::fs::remove_dir(path) } else { std::fs::remove_file(path) },
        Some(name.bytes()),
    )
}

fn rename(call: &Call) -> Outcome {
    let (from, to) = (call.string(1)?, call.string(2)?);
    report_done(call, system::files::rename(system::path(from.bytes()), system::path(to.bytes())), None)
}

fn tmpname(call: &Call) -> Outcome {
    let (_, path) = system::create_temporary().map_err(|_| Fault::new("unable to generate a unique filename"))?;
    one(call.text(path.as_os_str().as_encoded_bytes()))
}

fn setlocale(call: &Call) -> Outcome {
    const CATEGORIES: [(&str, Option<&str>); 6] = [
        ("all", None),
        ("collate", Some("LC_COLLATE")),
        ("ctype", Some("LC_CTYPE")),
        ("monetary", Some("LC_MONETARY")),
        ("numeric", Some("LC_NUMERIC")),
        ("time", Some("LC_TIME")),
    ];
    let (wanted, category) = (call.optional(1, Call::string)?, call.option(2, Some("all"), &CATEGORIES)?);
    let mut locale = call.state().locale.borrow_mut();
    if let Some(wanted) = wanted {
        let changed = str::from_utf8(wanted.bytes()).ok().and_then(|wanted| locale.with(category, wanted));
        let Some(changed) = changed else { return one(Value::NIL) };
        *locale = changed;
    }
    one(call.text(locale.name(category)))
}

fn date(call: &Call) -> Outcome {
    let format = call.string_or(1, "%c")?;
    let time = call.optional(2, Call::integer)?.unwrap_or_else(calendar::now);
    let (format, zone) = match format.bytes().strip_prefix(b"!") {
        Some(format) => (format, calendar::universal_zone()),
        None => (format.bytes(), zone::local()),
    };
    let local = calendar::from_time(time, &zone).ok_or_else(|| unrepresentable("date"))?;
    if format == b"*t" {
        let table = Value::object(Object::new(call.thread));
        call.hold(table);
        store_fields(call, table, &local)?;
        return one(table);
    }
    let mut text = Buffer::new(call.thread);
    text.make_room(format.len() * MAX_EXPANSION)?;
    strftime::write(&mut text, format, &local).map_err(|rest| {
        Fault::argument(1, format_args!("invalid conversion specifier '%{}'", String::from_utf8_lossy(rest)))
    })?;
    one(text.finish()?)
}

fn time(call: &Call) -> Outcome {
    let Some(table) = call.optional(1, Call::table)?.map(Value::object) else {
        return one(Value::int(calendar::now()));
    };
    let fields = Fields {
        year: field(call, "year", None, BASE_YEAR)?,
        month: field(call, "month", None, 1)?,
        day: field(call, "day", None, 0)?,
        hour: field(call, "hour", Some(12), 0)?,
        minute: field(call, "min", Some(0), 0)?,
        second: field(call, "sec", Some(0), 0)?,
        summer_time: Some(semantics::index(call.thread, table, call.text("isdst"))?)
            .filter(|flag| !flag.is_nil())
            .map(Value::is_truthy),
    };
    let local = calendar::to_time(&fields, &zone::local()).ok_or_else(|| unrepresentable("time"))?;
    store_fields(call, table, &local)?;
    one(Value::int(local.time))
}

fn unrepresentable(what: &str) -> Fault {
    Fault::new(format_args!("{what} result cannot be represented in this installation"))
}

/// A field of the first argument, which must fit a C `int` once `base` is taken off.
fn field(call: &Call, name: &str, default: Option<i64>, base: i64) -> Outcome<i64> {
    let value = semantics::index(call.thread, call.get(1), call.text(name))?;
    let complaint = match (call.to_number(value)?.and_then(Number::to_integer), default) {
        (Some(integer), _) if i32::try_from(integer.saturating_sub(base)).is_ok() => return Ok(integer),
        (Some(_), _) => "is out-of-bound",
        _ if !value.is_nil() => "is not an integer",
        (_, Some(default)) => return Ok(default),
        _ => "missing in date table",
    };
    Err(Fault::new(format_args!("field '{name}' {complaint}")))
}

fn store_fields(call: &Call, table: Value, local: &LocalTime) -> Outcome<()> {
    let civil = local.civil;
    let numbers = [
        ("year", local.year),
        ("month", civil.month().into()),
        ("day", civil.day().into()),
        ("hour", civil.hour().into()),
        ("min", civil.minute().into()),
        ("sec", civil.second().into()),
        ("yday", civil.day_of_year().into()),
        ("wday", civil.weekday().to_sunday_one_offset().into()),
    ];
    let fields = numbers.map(|(name, number)| (name, Value::int(number)));
    for (name, value) in fields.into_iter().chain([("isdst", Value::bool(local.summer_time))]) {
        semantics::set_index(call.thread, table, call.text(name), value)?;
    }
    Ok(())
}
