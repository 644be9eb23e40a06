/* Charts as inline SVG. Places are percentages, so a chart fits any width while its text keeps its
 * size. No text given here is escaped. */
#ifndef CLI_ANALYSIS_CHART_H
#define CLI_ANALYSIS_CHART_H

#include <stdbool.h>

#include "cli/analysis/html.h"
#include "cli/text.h"

enum { CHART_COLUMNS = 64, CHART_SERIES = 4 };

struct series {
    const char *name;
    enum ink ink;
};

enum chart_unit { UNIT_BYTES, UNIT_PERCENT };

/* Each column stacks the series: upwards from zero, and the negative values downwards. */
struct chart {
    const char *up, *across; /* the axes' titles */
    enum chart_unit unit;
    const struct series *series;
    size_t series_count;

    struct column {
        struct phrase label;
        double value[CHART_SERIES];
    } columns[CHART_COLUMNS];
    size_t column_count;
    /* If above 0, the columns touch, on an axis from 0 to this, and their labels are only tips. */
    double extent;
};

void draw_chart(FILE *page, const struct chart *chart);

/* One bar across, whose parts are percentages of its length. */
void draw_bar(FILE *page, const struct series *series, const double *percent, size_t count);

void draw_legend(FILE *page, const struct series *series, size_t count);

#endif
