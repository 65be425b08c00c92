//! Templates' names, cut to a length that can be read. Those of Thrust and CUB run to thousands of characters.

use std::collections::{BTreeMap, BTreeSet, HashMap};

/// A longer name inside a sentence is shortened.
const LONGEST_IN_TEXT: usize = 100;

/// A C++ name in at most `width` characters. Its namespaces go first, then its innermost arguments, then its end.
pub fn brief_name(name: &str, width: usize) -> String {
    let fits = |name: &String| name.chars().count() <= width;
    if name.chars().count() <= width {
        return name.to_owned();
    }
    let plain = without_namespaces(name).replace(" >", ">");
    // Each level that is kept takes at least its two brackets.
    let mut outlines =
        (1..=plain.matches('<').count().clamp(1, width / 2 + 1)).rev().map(|depth| outline(&plain, depth));
    outlines.find(fits).unwrap_or_else(|| {
        let end = if plain.ends_with('>') { "…>" } else { "…" };
        outline(&plain, 1).chars().take(width.saturating_sub(end.chars().count())).chain(end.chars()).collect()
    })
}

/// The [`brief_name`] of each. Those that would read the same show the words in which they differ instead.
pub fn distinct_names<'a>(names: impl IntoIterator<Item = &'a str>, width: usize) -> HashMap<&'a str, String> {
    let mut by_brief: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for name in names.into_iter().collect::<BTreeSet<_>>() {
        by_brief.entry(brief_name(name, width)).or_default().push(name);
    }
    let mut by_label: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (brief, alike) in by_brief {
        let labels = if alike.len() == 1 { vec![brief] } else { by_differences(&alike, width) };
        for (label, name) in labels.into_iter().zip(alike) {
            by_label.entry(label).or_default().push(name);
        }
    }
    let mut distinct = HashMap::new();
    for (label, alike) in by_label {
        for (index, &name) in alike.iter().enumerate() {
            // If there is no room for the difference, a number has to serve.
            let mark = if alike.len() == 1 { String::new() } else { format!(" #{}", index + 1) };
            distinct.insert(name, cut(&label, width.saturating_sub(mark.len())) + &mark);
        }
    }
    distinct
}

/// `gemm<…64, float…>` for each name.
fn by_differences(names: &[&str], width: usize) -> Vec<String> {
    let words = |name| str::split(name, |c| !is_word_part(c)).filter(|word| !word.is_empty()).collect::<Vec<_>>();
    let mut lists: Vec<_> = names.iter().copied().map(words).collect();
    // A common end goes first, since it lies at other positions in names of other lengths.
    while lists.iter().all(|list| list.len() > 1 && list.last() == lists[0].last()) {
        lists.iter_mut().for_each(|list| list.truncate(list.len() - 1));
    }
    let is_common = |index: usize| lists.iter().all(|list| list.get(index) == lists[0].get(index));
    let longest = lists.iter().map(Vec::len).max().unwrap_or(0);
    let differing: Vec<_> = (0..longest).filter(|&index| !is_common(index)).collect();
    let label = |(name, list): (&&str, &Vec<&str>)| {
        let own = differing.iter().filter_map(|&index| list.get(index).copied()).collect::<Vec<_>>().join(", ");
        let Some((template, _)) = name.split_once('<') else { return cut_start(&own, width) };
        let template = cut(&without_namespaces(template), width.saturating_sub(own.chars().count() + 4).max(width / 3));
        let room = width.saturating_sub(template.chars().count() + 4);
        format!("{template}<…{}…>", own.chars().take(room).collect::<String>())
    };
    names.iter().zip(&lists).map(label).collect()
}

fn cut(text: &str, width: usize) -> String {
    if text.chars().count() <= width {
        return text.to_owned();
    }
    text.chars().take(width.saturating_sub(1)).chain(['…']).collect()
}

fn cut_start(text: &str, width: usize) -> String {
    let reversed: String = text.chars().rev().collect();
    cut(&reversed, width).chars().rev().collect()
}

/// The text, with each long name of a template's instance made brief.
pub fn with_brief_names(text: &str) -> String {
    let mut brief = String::new();
    let mut rest = text;
    while let Some(opening) = rest.find('<') {
        let start = rest[..opening].trim_end_matches(|c| is_word_part(c) || c == ':').len();
        let end = arguments_length(&rest[opening..]).filter(|_| start < opening).map(|length| opening + length);
        match end {
            Some(end) => brief.extend([&rest[..start], &brief_name(&rest[start..end], LONGEST_IN_TEXT)]),
            None => brief += &rest[..=opening],
        }
        rest = &rest[end.unwrap_or(opening + 1)..];
    }
    brief + rest
}

fn is_word_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The length of the `<...>` that opens the text. A launch's `<<<` opens none.
fn arguments_length(text: &str) -> Option<usize> {
    let mut depth = 0;
    let end = text.find(|c| {
        depth += i32::from(c == '<') - i32::from(c == '>');
        depth == 0 || matches!(c, '`' | '\n')
    })?;
    (depth == 0 && !text.starts_with("<<")).then_some(end + 1)
}

fn without_namespaces(name: &str) -> String {
    let mut pieces = name.split("::");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |before, piece| match before.ends_with(['>', ')']) {
        // A member of a template or of a function means little without it.
        true => format!("{before}::{piece}"),
        false => format!("{}{piece}", before.trim_end_matches(is_word_part)),
    })
}

/// With `…` for the arguments that lie more than `kept` brackets deep.
fn outline(name: &str, kept: usize) -> String {
    let mut outline = String::new();
    let mut depth = 0usize;
    for c in name.chars() {
        depth = depth.saturating_sub((c == '>').into());
        if depth <= kept {
            outline.push(c);
            outline.extend((c == '<' && depth == kept).then_some('…'));
        }
        depth += usize::from(c == '<');
    }
    outline
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAME: &str = "cub::_V_1::detail::static_kernel<cub::_V_1::policy<int>::inner, long, \
                        cub::_V_1::wrapper<Mine, thrust::_V_1::iterator<thrust::_V_1::device_ptr<int> > > >";

    #[test]
    fn the_least_telling_parts_go_first() {
        for (width, expected) in [
            (500, NAME),
            (90, "static_kernel<policy<int>::inner, long, wrapper<Mine, iterator<device_ptr<int>>>>"),
            (70, "static_kernel<policy<int>::inner, long, wrapper<Mine, iterator<…>>>"),
            (50, "static_kernel<policy<…>::inner, long, wrapper<…>>"),
            (20, "static_kernel<poli…>"),
        ] {
            assert_eq!(brief_name(NAME, width), expected);
        }
        assert_eq!(brief_name("lab::a_very_long_name", 8), "a_very_…");
    }

    #[test]
    fn names_that_would_read_the_same_show_where_they_differ() {
        let brief = |names: &[&str], width| {
            let distinct = distinct_names(names.iter().copied(), width);
            names.iter().map(|name| distinct[name].clone()).collect::<Vec<_>>()
        };
        let tiled = ["gemm<Tile<128, 64>, float, Plain>", "gemm<Tile<128, 32>, float, Plain>", "sum"];
        assert_eq!(brief(&tiled, 20), ["gemm<…64…>", "gemm<…32…>", "sum"]);
        assert_eq!(brief(&["a_long_name_v1", "a_long_name_v2"], 8), ["…name_v1", "…name_v2"]);
        let deep = ["k<a_long_argument_1>", "k<a_long_argument_2>"];
        assert_eq!(brief(&deep, 12), ["k<…a_lon… #1", "k<…a_lon… #2"]);
    }

    #[test]
    fn only_long_names_change_in_a_sentence() {
        let sentence = |name: &str| format!("`a<b` in kernel {name}<<<(1,1,1), (32,1,1)>>>, after ns::k<int>, if 求<");
        assert_eq!(with_brief_names(&sentence(NAME)), sentence(&brief_name(NAME, LONGEST_IN_TEXT)));
    }
}
