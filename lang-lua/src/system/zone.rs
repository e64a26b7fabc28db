//! The local time zone, from `TZ` as the C library reads it: a file of the zone database if there is one of that name,
//! and else a POSIX rule, of which all but the first name may be missing.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use jiff::tz::TimeZone;

const DATABASE: &str = "/usr/share/zoneinfo";
/// No zone's file is nearly this long.
const MAX_ZONE_FILE: u64 = 1 << 20;
/// When summer time starts and ends in a rule that does not say.
const DEFAULT_DATES: [&str; 2] = ["M3.2.0", "M11.1.0"];
/// The most hours, minutes and seconds of an offset.
const MAX_OFFSET: [u32; 3] = [24, 59, 59];

pub fn local() -> TimeZone {
    static LATEST: Mutex<Option<(OsString, TimeZone)>> = Mutex::new(None);
    let Some(setting) = std::env::var_os("TZ") else { return TimeZone::system() };
    let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    latest.take_if(|(known, _)| *known != setting);
    latest.get_or_insert_with(|| (setting.clone(), named(&setting.to_string_lossy()))).1.clone()
}

fn named(setting: &str) -> TimeZone {
    let name = setting.strip_prefix(':').unwrap_or(setting);
    from_file(name).or_else(|| TimeZone::posix(name).ok()).or_else(|| from_partial_rule(name)).unwrap_or(TimeZone::UTC)
}

fn from_file(name: &str) -> Option<TimeZone> {
    let database = std::env::var_os("TZDIR").filter(|folder| !folder.is_empty()).unwrap_or(DATABASE.into());
    let (path, mut bytes) = (Some(Path::new(&database).join(name)).filter(|path| path.is_file())?, Vec::new());
    File::open(path).ok()?.take(MAX_ZONE_FILE).read_to_end(&mut bytes).ok()?;
    TimeZone::tzif(name, &bytes).ok()
}

fn from_partial_rule(mut rest: &str) -> Option<TimeZone> {
    let mut rule = take_name(&mut rest)?.to_owned();
    let Some(offset) = take_offset(&mut rest) else { return TimeZone::posix(&(rule + "0")).ok() };
    rule += &offset;
    if let Some(summer) = take_name(&mut rest) {
        rule += summer;
        rule += &take_offset(&mut rest).unwrap_or_default();
        let mut dates = rest.split(',').filter(|date| !date.is_empty());
        DEFAULT_DATES.iter().for_each(|&default| rule.extend([",", dates.next().unwrap_or(default)]));
    }
    TimeZone::posix(&rule).ok()
}

/// Three letters or more, or anything in angle brackets.
fn take_name<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let letters = rest.bytes().take_while(u8::is_ascii_alphabetic).count();
    let length = if rest.starts_with('<') { rest.find('>')? + 1 } else { Some(letters).filter(|&count| count >= 3)? };
    let name;
    (name, *rest) = rest.split_at(length);
    Some(name)
}

fn take_offset(rest: &mut &str) -> Option<String> {
    let unsigned = rest.strip_prefix(['+', '-']).unwrap_or(rest);
    let length = unsigned.bytes().take_while(|&byte| byte.is_ascii_digit() || byte == b':').count();
    let numbers = unsigned[..length].split(':').map_while(|digits| digits.parse::<u32>().ok());
    let parts: Vec<_> = numbers.zip(MAX_OFFSET).map(|(number, most)| format!("{:02}", number.min(most))).collect();
    let sign = if rest.starts_with('-') { "-" } else { "" };
    *rest = &unsigned[length..];
    (!parts.is_empty()).then(|| sign.to_owned() + &parts.join(":"))
}

#[cfg(test)]
mod tests {
    use super::named;
    use crate::system::calendar::from_time;

    #[test]
    fn a_rule_may_lack_parts() {
        for (setting, winter, summer) in [
            ("", "UTC 0", "UTC 0"),
            (":EST5", "EST -300", "EST -300"),
            ("CET-1CEST", "CET 60", "CEST 120"),
            ("AAA3BBB1,", "AAA -180", "BBB -60"),
            ("AAA3BBB,M3.2.0", "AAA -180", "BBB -120"),
            ("AAA-25", "AAA 1440", "AAA 1440"),
            ("<+0330>-3:30", "+0330 210", "+0330 210"),
            ("Nowhere/Town", "Nowhere 0", "Nowhere 0"),
            ("/dev/zero", "UTC 0", "UTC 0"),
        ] {
            let shown = [1_700_000_000, 1_720_000_000].map(|time| {
                let local = from_time(time, &named(setting)).unwrap();
                format!("{} {}", local.zone_name, local.offset / 60)
            });
            assert_eq!(shown, [winter, summer], "{setting}");
        }
    }
}
