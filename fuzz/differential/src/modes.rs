//! The ways to run one source, which must all agree. Each batch draws its own thresholds and compiler options.

use std::ops::Range;

use fastrand::Rng;

use crate::batch::{Language, Place, Plan};
use crate::process::Commands;

const STRICT: &str = "--engine.CompilationFailureAction=ExitVM";
/// Functions whose names contain `cold` drive and print. They stay interpreted, and calls of them stay calls.
const COMMON: [&str; 2] = [STRICT, "--compiler.InlineOnly=~cold"];
/// Each is set in one run of `VARIATION_ONE_IN`.
const VARIATIONS: [&str; 10] = [
    "--compiler.Verify",
    "--compiler.Inlining=false",
    "--compiler.InliningPolicy=Greedy",
    "--compiler.FirstTierInliningPolicy=Default",
    "--compiler.FirstTierUseEconomy=false",
    "--compiler.IterativePartialEscape",
    "--compiler.ValueTypePassFieldsAsArgs=false",
    "--compiler.MaxVariableExpansionsInUnroller=3",
    "--engine.Splitting=false",
    "--engine.Specialization=false",
];
const VARIATION_ONE_IN: u32 = 16;
/// A program has to dawdle for code to arrive from another thread, so not every batch is run that way.
const BACKGROUND_ONE_IN: u32 = 4;
/// Cautious code is large, so not every batch of mixed programs is run with stale profiles.
const STALE_ONE_IN: u32 = 2;
/// How far an empty, interpreted loop counts between two steps of a program. Some code then arrives early, and some after
/// what it assumed has changed.
const PAUSES: Range<u32> = 20_000..200_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Kind {
    Interpreter,
    FirstTier,
    LastTier,
    Loops,
    Cautious,
    Defaults,
    StressDeopt,
    StressGc,
    StressProfiles,
    Background,
    Peer,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Kind::Interpreter => "interpreter",
            Kind::FirstTier => "first tier",
            Kind::LastTier => "last tier",
            Kind::Loops => "loops alone",
            Kind::Cautious => "cautious",
            Kind::Defaults => "defaults",
            Kind::StressDeopt => "StressDeopt",
            Kind::StressGc => "StressGC",
            Kind::StressProfiles => "StressProfiles",
            Kind::Background => "background",
            Kind::Peer => "PUC Lua",
        }
    }

    /// Whether its name is that of an option which takes a seed.
    fn is_stress(self) -> bool {
        matches!(self, Kind::StressDeopt | Kind::StressGc | Kind::StressProfiles)
    }
}

#[derive(Clone)]
pub struct Mode {
    pub kind: Kind,
    options: Vec<String>,
    /// The value of the stress option, in a mode that has one.
    stress: u32,
    /// What the prelude's `cold_pause` is set to.
    pub pause: u32,
}

impl Mode {
    fn plain(kind: Kind, options: &[&str]) -> Mode {
        Mode { kind, options: options.iter().map(|&word| word.to_owned()).collect(), stress: 0, pause: 0 }
    }

    /// What every other mode is compared with.
    pub fn reference() -> Mode {
        Mode::plain(Kind::Interpreter, &["--engine.Compilation=false"])
    }

    /// The modes of a batch, as far as the commands have them.
    pub fn all(place: &Place, commands: &Commands) -> Vec<Mode> {
        let mut random = Rng::with_seed(!place.seeds.start);
        let mut kinds = match place.plan {
            Plan::Mixed => vec![Kind::FirstTier, Kind::LastTier, Kind::StressDeopt, Kind::StressGc],
            Plan::Short => {
                let other = [Kind::FirstTier, Kind::LastTier, Kind::StressDeopt, Kind::StressGc][random.usize(..4)];
                vec![Kind::Loops, other, Kind::StressProfiles]
            }
            Plan::Worn => vec![Kind::Cautious],
            Plan::Long => vec![Kind::Defaults],
        };
        if place.plan == Plan::Mixed {
            kinds.extend((random.u32(..STALE_ONE_IN) == 0).then_some(Kind::StressProfiles));
            kinds.extend((random.u32(..BACKGROUND_ONE_IN) == 0).then_some(Kind::Background));
        }
        let mut modes: Vec<_> = kinds.into_iter().map(|kind| Mode::compiled(kind, &mut random)).collect();
        modes.retain(|mode| mode.kind != Kind::StressProfiles || commands.stresses_profiles);
        if commands.peer.is_some() && place.language == Language::Lua && place.plan != Plan::Long {
            modes.push(Mode::plain(Kind::Peer, &[]));
        }
        modes
    }

    fn compiled(kind: Kind, random: &mut Rng) -> Mode {
        let background = format!("--engine.BackgroundCompilation={}", kind == Kind::Background);
        if kind == Kind::Defaults {
            // Half of the batches are run just as a user would, and the others so that they repeat.
            return Mode::plain(kind, &[STRICT, &background][..random.usize(1..=2)]);
        }
        let (early, late) = (random.u32(3..=6), random.u32(7..=13));
        let osr = if kind == Kind::Loops { random.u32(2..=12) } else { random.u32(28..=39) };
        let mut options = Vec::from(COMMON.map(str::to_owned));
        options.push(background);
        let (first, last) = match kind {
            Kind::FirstTier => (Some(late), None),
            Kind::LastTier => (None, Some(late)),
            // The interpreter starts each loop, and may know more than the code that takes it over.
            Kind::Loops => (None, Some(u32::MAX)),
            _ => match random.u32(..12) {
                0..3 => (Some(late), None),
                3 => (Some(early), Some(late)),
                _ => (None, Some(late)),
            },
        };
        // Otherwise each discarded compilation would lengthen the wait for the next.
        options.extend((kind == Kind::Cautious).then(|| "--engine.CompileImmediately".to_owned()));
        // To compile each small callee by itself costs a third of a run. They are inlined in any case.
        let compiled = if random.u32(..4) == 0 && kind != Kind::Cautious { "~cold" } else { "hot" };
        options.push(format!("--engine.CompileOnly={compiled}"));
        options.push(match first {
            Some(first) => format!("--engine.FirstTierCompilationThreshold={first}"),
            None => "--engine.MultiTier=false".to_owned(),
        });
        options.push(format!("--engine.LastTierCompilationThreshold={}", last.unwrap_or(u32::MAX)));
        options.push(match last {
            Some(_) => format!("--engine.OSRCompilationThreshold={osr}"),
            None => "--engine.OSR=false".to_owned(),
        });
        options.extend(VARIATIONS.iter().filter(|_| random.u32(..VARIATION_ONE_IN) == 0).map(|&word| word.to_owned()));
        let stress = random.u32(1..500);
        Mode { kind, options, stress, pause: if kind == Kind::Background { random.u32(PAUSES) } else { 0 } }
    }

    pub fn words(&self) -> Vec<String> {
        let stress = self.kind.is_stress().then(|| format!("--engine.{}={}", self.kind.name(), self.stress));
        self.options.iter().cloned().chain(stress).collect()
    }

    /// This mode, and the same with stress or code that arrives elsewhere. Any cut of a program moves the places.
    pub fn retries(&self, count: u32) -> Vec<Mode> {
        let count = if self.kind.is_stress() || self.kind == Kind::Background { count } else { 1 };
        (0..count).map(|step| Mode { stress: self.stress + step * 37, ..self.clone() }).collect()
    }
}
