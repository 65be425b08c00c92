//! A site of a kernel as a report shows it: the user's line, and the calls that lead there.

use ir::{SiteId, Sites};
use report::{Frame, Location, kernel_name};

/// None in code without line information.
pub fn device_location(sites: &Sites, site: SiteId) -> Option<Location> {
    let shown = sites.shown_place(site)?;
    let frame = |link: &ir::Site| {
        let place = link.place?;
        let file = &sites[place.file];
        let function = link.function.map_or("", |function| sites.function_name(function, kernel_name));
        Some(Frame {
            function: function.to_owned(),
            file: report::text::with_quotes(file.path.to_string()),
            line: place.line,
            column: place.column,
            library: file.is_library(),
        })
    };
    let stack = sites.chain(site).skip_while(|link| link.place != Some(shown)).filter_map(frame).collect();
    Some(Location { stack, ..Location::new(&*sites[shown.file].path, shown.line, shown.column) })
}
