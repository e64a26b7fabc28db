//! The conversions of C99's `strftime`, in the C locale.

use std::io::Write;

use super::calendar::LocalTime;

const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

/// Appends the formatted time. The error is the rest of the format, after the `%` of an invalid conversion.
pub fn write<'a>(out: &mut Vec<u8>, mut format: &'a [u8], time: &LocalTime) -> Result<(), &'a [u8]> {
    while let Some(percent) = memchr::memchr(b'%', format) {
        out.extend_from_slice(&format[..percent]);
        let conversion = &format[percent + 1..];
        let (letter, rest) = match conversion {
            [b'E', letter, rest @ ..] if b"cCxXyY".contains(letter) => (letter, rest),
            [b'O', letter, rest @ ..] if b"deHImMSuUVwWy".contains(letter) => (letter, rest),
            // Windows has a flag that gives the long form of a date, and drops a number's leading zeros.
            [b'#', letter @ (b'c' | b'x'), rest @ ..] if cfg!(windows) => {
                write(out, if *letter == b'c' { b"%A, %B %d, %Y %X" } else { b"%A, %B %d, %Y" }, time)?;
                format = rest;
                continue;
            }
            [b'#', letter, rest @ ..] if cfg!(windows) && b"dHIjmMSUwWyY".contains(letter) => {
                let start = out.len();
                convert(out, *letter, time).ok_or(conversion)?;
                let zeros = out[start..out.len() - 1].iter().take_while(|&&digit| digit == b'0').count();
                out.drain(start..start + zeros);
                format = rest;
                continue;
            }
            _ => conversion.split_first().ok_or(conversion)?,
        };
        convert(out, *letter, time).ok_or(conversion)?;
        format = rest;
    }
    out.extend_from_slice(format);
    Ok(())
}

fn convert(out: &mut Vec<u8>, letter: u8, time: &LocalTime) -> Option<()> {
    let civil = time.civil;
    let (weekday, days_past) = (i16::from(civil.weekday().to_sunday_zero_offset()), civil.day_of_year() - 1);
    let (weekday_name, month_name) = (WEEKDAYS[weekday as usize], MONTHS[civil.month() as usize - 1]);
    let iso_year = || time.year + i64::from(civil.iso_week_date().year() - civil.year());
    match letter {
        b'c' => return write(out, b"%a %b %e %H:%M:%S %Y", time).ok(),
        b'D' | b'x' => return write(out, b"%m/%d/%y", time).ok(),
        b'F' => return write(out, b"%Y-%m-%d", time).ok(),
        b'r' => return write(out, b"%I:%M:%S %p", time).ok(),
        b'R' => return write(out, b"%H:%M", time).ok(),
        b'T' | b'X' => return write(out, b"%H:%M:%S", time).ok(),
        b'a' => write!(out, "{weekday_name:.3}"),
        b'A' => write!(out, "{weekday_name}"),
        b'b' | b'h' => write!(out, "{month_name:.3}"),
        b'B' => write!(out, "{month_name}"),
        b'C' => write!(out, "{}", time.year.div_euclid(100)),
        b'd' => write!(out, "{:02}", civil.day()),
        b'e' => write!(out, "{:2}", civil.day()),
        b'g' => write!(out, "{:02}", iso_year().rem_euclid(100)),
        b'G' => write!(out, "{}", iso_year()),
        b'H' => write!(out, "{:02}", civil.hour()),
        b'I' => write!(out, "{:02}", (civil.hour() + 11) % 12 + 1),
        b'j' => write!(out, "{:03}", days_past + 1),
        b'm' => write!(out, "{:02}", civil.month()),
        b'M' => write!(out, "{:02}", civil.minute()),
        b'n' => writeln!(out),
        b'p' => write!(out, "{}", if civil.hour() < 12 { "AM" } else { "PM" }),
        b'S' => write!(out, "{:02}", civil.second()),
        b't' => write!(out, "\t"),
        b'u' => write!(out, "{}", (weekday + 6) % 7 + 1),
        b'U' => write!(out, "{:02}", (days_past + 7 - weekday) / 7),
        b'V' => write!(out, "{:02}", civil.iso_week_date().week()),
        b'w' => write!(out, "{weekday}"),
        b'W' => write!(out, "{:02}", (days_past + 7 - (weekday + 6) % 7) / 7),
        b'y' => write!(out, "{:02}", time.year.rem_euclid(100)),
        b'Y' => write!(out, "{}", time.year),
        b'z' => write!(out, "{:+05}", time.offset / 3600 * 100 + time.offset / 60 % 60),
        b'Z' => write!(out, "{}", time.zone_name),
        b'%' => write!(out, "%"),
        _ => return None,
    }
    .ok()
}

#[cfg(test)]
mod tests {
    use super::super::calendar;
    use super::*;

    #[test]
    fn conversions_match_c() {
        let (time, mut out) = (calendar::from_time(1609506245, &calendar::universal_zone()).unwrap(), Vec::new());
        write(&mut out, b"%c|%Ex|%r|%G-%V-%u|%U %W %j|%z %Z", &time).unwrap();
        assert_eq!(out, b"Fri Jan  1 13:04:05 2021|01/01/21|01:04:05 PM|2020-53-5|00 00 001|+0000 GMT");
        assert_eq!(write(&mut out, b"%Y %Ea!", &time), Err(&b"Ea!"[..]));
    }
}
