#include "cli/analysis/html.h"

#include <string.h>

#include "cli/text.h"

/* The colours stay apart for the colour-blind. What is of class "wide" goes on a narrow window. */
static const char style[] =
    ":root{color-scheme:light dark;--text:#1c2128;--soft:#57606a;--line:#d8dee4;--back:#fff}\n"
    "@media(prefers-color-scheme:dark){"
    ":root{--text:#e6edf3;--soft:#9ea7b1;--line:#363c44;--back:#14181d}}\n"
    ".ink0{fill:#2b7fc3}.ink1{fill:#e69f00}.ink2{fill:#009e73}\n"
    ".ink3{fill:#9aa4af;fill-opacity:.45}.ink4{fill:#8465c4}.ink5{fill:#d5501e}\n"
    "body{font:15px/1.45 system-ui,sans-serif;color:var(--text);background:var(--back);"
    "max-width:860px;margin:0 auto;padding:20px 14px}\n"
    "h1{font-size:1.7em;line-height:1.2;margin:.3em 0}h2{font-size:1.15em;margin:2em 0 .3em}\n"
    "p{margin:.4em 0}p,th{overflow-wrap:break-word}bdi{font-family:monospace,monospace;"
    "overflow-wrap:anywhere;white-space:pre-wrap}\n"
    ".soft,summary,thead{color:var(--soft)}summary{cursor:pointer}\n"
    ".note{border-left:4px solid #e69f00;padding:4px 10px;background:#e69f0018}\n"
    ".note::first-letter{text-transform:uppercase}\n"
    "table{border-collapse:collapse;width:100%;margin:.5em 0;font-variant-numeric:tabular-nums}\n"
    "th,td{padding:4px 6px;border-bottom:1px solid var(--line);text-align:right;font-weight:400}\n"
    "td{white-space:nowrap}th:first-child,.left{text-align:left}tfoot th,tfoot "
    "td{font-weight:700}\n"
    "th bdi{display:inline-block;min-width:9ch}.left{padding-left:14px}\n"
    ".share{width:26%}.bar{display:block;width:100%;height:14px}.lead .bar{height:34px}\n"
    ".lead{margin:1em 0 .6em}.key{display:inline-block;margin-right:14px}"
    ".key svg{width:11px;height:11px;margin-right:6px}\n"
    "figure{margin:.8em 0}figure+figure{margin-top:1.8em}figure "
    "p{font-size:13px;color:var(--soft)}.across{text-align:center}\n"
    ".plot{padding:10px 26px 22px 58px}.plot svg{display:block;width:100%;height:180px;"
    "overflow:visible}\n"
    "text{font-size:12px;fill:var(--soft)}line{stroke:var(--line)}.axis{stroke:var(--soft)}\n"
    "rect,line{shape-rendering:crispEdges}\n"
    "@media(max-width:720px){.wide{display:none}body{font-size:14px}h1{font-size:1.45em}}\n";

void html_text(FILE *page, const char *text)
{
    const struct printable printable = printable_text(text);
    for (const char *letter = printable.text; *letter; letter++) {
        if (strchr("&<>\"'", *letter))
            fprintf(page, "&#%d;", *letter);
        else
            fputc(*letter, page);
    }
}

void html_begin(FILE *page, const char *heading, const char *subject)
{
    fprintf(page,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" "
            "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<style>\n%s</style>\n<title>%s ",
            style, heading);
    html_text(page, subject);
    fputs("</title>\n</head>\n<body>\n", page);
}

void html_end(FILE *page)
{
    fputs("</body>\n</html>\n", page);
}

void html_key(FILE *page, enum ink ink, const char *label)
{
    fprintf(page,
            "<span class=\"key\"><svg aria-hidden=\"true\"><rect class=\"ink%u\" width=\"11\" "
            "height=\"11\"/></svg>%s</span>",
            ink, label);
}
