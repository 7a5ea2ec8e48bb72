#pragma once

#include <string_view>

// The parts of the HTML report that never change.
namespace rocescope::report {

inline constexpr std::string_view kHtmlHead = R"html(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>rocescope report</title>
<style>
:root{color-scheme:light dark;--ink:#1c2330;--faint:#606b7b;--line:#d9dee6;--paper:#fff;--shade:#f3f5f8;
  --red:#c22a2a;--amber:#a15c00;--green:#1d7a46;--blue:#2260c4}
@media(prefers-color-scheme:dark){:root{--ink:#e3e7ee;--faint:#9aa4b3;--line:#39414f;--paper:#161a21;--shade:#20262f;
  --red:#ff7d7d;--amber:#f0b04e;--green:#62cf92;--blue:#7db0ff}}
body{font:14px/1.45 system-ui,sans-serif;color:var(--ink);background:var(--paper);max-width:1240px;margin:0 auto;padding:24px}
h1{margin:0}h2{margin:32px 0 10px}a{color:var(--blue)}nav a{margin-right:16px}
.lead{font-size:17px}.faint{color:var(--faint)}
.failed,.nak,.error{color:var(--red)}.recovered,.inconclusive,.resent,.warning{color:var(--amber)}
.healthy,.response{color:var(--green)}.request{color:var(--blue)}
.groups{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(560px,100%),1fr));gap:20px;align-items:start}
.scroll{overflow:auto;max-height:70vh;border:1px solid var(--line);border-radius:6px}.groups .scroll{max-height:330px}
table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums}
th,td{padding:4px 10px;text-align:left;vertical-align:top}
.sortable th{position:sticky;top:0;background:var(--shade);cursor:pointer;white-space:nowrap}
.sortable td{border-top:1px solid var(--line)}td[data-n]{text-align:left;white-space:nowrap}
.path{overflow-wrap:anywhere;min-width:12em}
th[aria-sort=ascending]:after{content:" \25B2"}th[aria-sort=descending]:after{content:" \25BC"}
details{border:1px solid var(--line);border-radius:6px;margin:8px 0;padding:8px 14px}summary{cursor:pointer}
pre{white-space:pre-wrap;overflow-wrap:anywhere}svg{width:100%;max-width:920px}
svg path{stroke:var(--line)}svg text{fill:var(--faint);font-size:12px}circle{fill:currentColor}
.ladder{font-size:12px}.ladder td{padding:1px 10px;vertical-align:bottom}.ladder td:nth-child(2){white-space:nowrap}
.ladder th:nth-child(3){width:400px}.ladder th span+span{float:right}.evidence{font-weight:700;background:var(--shade)}
.ladder td:nth-child(3){border:solid var(--faint);border-width:0 2px;padding:1px 0 5px;text-align:center}
.ladder div{border-bottom:1.5px solid;position:relative}
.ladder div:after{content:"";position:absolute;bottom:-5px;border:4px solid transparent}
.ladder .out:after{right:-4px;border-left:10px solid}.ladder .back:after{left:-4px;border-right:10px solid}
</style>
<h1>rocescope report</h1>
)html";

inline constexpr std::string_view kHtmlScript = R"html(<script>
const collator = new Intl.Collator('en', {numeric: true});
for (const head of document.querySelectorAll('.sortable th')) {
  head.tabIndex = 0;
  head.onkeydown = event => { if (event.key === 'Enter') head.click(); };
  head.onclick = () => {
    const body = head.closest('table').tBodies[0];
    const sign = head.ariaSort === 'descending' ? 1 : -1;
    for (const other of head.parentNode.cells) other.ariaSort = null;
    head.ariaSort = sign > 0 ? 'ascending' : 'descending';
    const key = row => row.cells[head.cellIndex].dataset.n ?? row.cells[head.cellIndex].textContent;
    const rows = [...body.rows].map(row => [key(row), row]).sort((a, b) => sign * collator.compare(a[0], b[0]));
    body.replaceChildren(...rows.map(pair => pair[1]));
  };
}
for (const link of document.querySelectorAll('a[href^="#failure-"]'))
  link.onclick = () => { document.querySelector(link.hash).open = true; };
</script></html>
)html";

}  // namespace rocescope::report
