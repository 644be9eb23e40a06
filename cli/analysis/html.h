/* The frame of a page that needs no script and fetches nothing, and the pieces of its text. */
#ifndef CLI_ANALYSIS_HTML_H
#define CLI_ANALYSIS_HTML_H

#include <stdio.h>

/* The style sheet's colours. */
enum ink { INK_BLUE, INK_ORANGE, INK_GREEN, INK_GREY, INK_PURPLE, INK_RED };

/* The title is `heading`, then `subject`, which may hold any bytes. */
void html_begin(FILE *page, const char *heading, const char *subject);
void html_end(FILE *page);

/* Any bytes stay text, in an element or in a quoted attribute. */
void html_text(FILE *page, const char *text);

/* A square of colour, and what it stands for. */
void html_key(FILE *page, enum ink ink, const char *label);

#endif
