//! The skills that are compiled in. They are text alone, and name only tools that every box has.

pub struct Bundled {
    pub name: &'static str,
    pub text: &'static str,
    /// The open edition leaves such a skill out.
    pub needs_commands: bool,
}

macro_rules! bundled {
    ($name:literal, $needs_commands:literal) => {
        Bundled { name: $name, text: include_str!(concat!("bundled/", $name, ".md")), needs_commands: $needs_commands }
    };
}

pub const BUNDLED: [Bundled; 6] = [
    bundled!("morning-briefing", false),
    bundled!("watch-page", false),
    bundled!("check-homelab", true),
    bundled!("shopping-list", false),
    bundled!("researcher", true),
    bundled!("proofreader", false),
];
