//! The HTML report, in a real browser.

use crate::support::hostile::hostile_report;
use crate::support::{Run, World};

#[test]
fn hostile_text_stays_text_in_a_browser() {
    let world = World::with("");
    let page = hostile_report("html")
        .says("bug: true → false")
        .says("tiny 1.0 → 1.1")
        .stdout;
    // What a browser makes of it: a cell's link shows that cell's detail, and nothing was injected.
    let check = "<script>document.querySelector('.matrix a').click(); \
        const shown = [...document.querySelectorAll('.detail')]\
        .map(detail => getComputedStyle(detail).display); \
        document.body.innerText = [document.title, shown, document.images.length, \
        document.documentElement.scrollWidth <= innerWidth].join(' ')</script>";
    world.write(
        "page.html",
        page.replace("default-src 'none';", "")
            .replace("</body>", check),
    );
    let chromium = "--headless --no-sandbox --disable-gpu --disable-background-networking \
        --no-first-run --user-data-dir=profile '--host-resolver-rules=MAP * ~NOTFOUND' \
        --window-size=500,800 --dump-dom page.html";
    world
        .command_of("chromium", chromium)
        .ran()
        .exits(0)
        .says("Evidence: tiny p block,none 0 true");
}
