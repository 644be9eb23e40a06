#include "cli/analysis/chart.h"

#include <math.h>

enum { STEPS_UP = 5, STEPS_ACROSS = 5, NARROW_LABELS = 4, WIDE_LABELS = 12, FEWEST_PLACES = 6 };

/* The vertical axis, in whole steps from zero. */
struct scale {
    double step;
    int lowest, highest;
};

/* The least of 1, 2, 5, 10, 20 and so on, or their tenths, that is not under `least`. */
static double round_step(double least)
{
    const double power = pow(10, floor(log10(least)));
    const double digit = least / power;
    return power * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10);
}

static struct scale scale_of(const struct chart *chart)
{
    double low = 0;
    double high = 0;
    for (size_t at = 0; at < chart->column_count; at++) {
        double below = 0;
        double above = 0;
        for (size_t series = 0; series < chart->series_count; series++) {
            below += fmin(chart->columns[at].value[series], 0);
            above += fmax(chart->columns[at].value[series], 0);
        }
        low = fmin(low, below);
        high = fmax(high, above);
    }
    const double finest = chart->unit == UNIT_PERCENT ? 0.1 : 1;
    const double step = round_step(fmax((high - low) / STEPS_UP, finest));
    return (struct scale){step, (int)floor(low / step), (int)fmax(ceil(high / step), 1)};
}

/* From the top. */
static double place_of(const struct scale *scale, double value)
{
    return 100 * (scale->highest - value / scale->step) / (scale->highest - scale->lowest);
}

static struct phrase amount_of(double value, enum chart_unit unit)
{
    if (unit == UNIT_BYTES)
        return signed_size_of(llround(value));
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.*g%%", fabs(value) < 999 ? 3 : 9, value);
    return phrase;
}

static void draw_level(FILE *page, double place, bool is_axis)
{
    fprintf(page, "<line%s x2=\"100%%\" y1=\"%.2f%%\" y2=\"%.2f%%\"/>",
            is_axis ? " class=\"axis\"" : "", place, place);
}

static void draw_grid(FILE *page, const struct scale *scale, enum chart_unit unit)
{
    for (int line = scale->lowest; line <= scale->highest; line++) {
        const double place = place_of(scale, line * scale->step);
        draw_level(page, place, false);
        fprintf(page, "<text x=\"-6\" y=\"%.2f%%\" dy=\"4\" text-anchor=\"end\">%s</text>\n", place,
                amount_of(line * scale->step, unit).text);
    }
}

/* A few columns are kept from filling the whole width. */
static double column_width(const struct chart *chart)
{
    const double places = (double)chart->column_count;
    return 100 / (chart->extent > 0 ? places : fmax(places, FEWEST_PLACES));
}

static double column_middle(const struct chart *chart, size_t at)
{
    return 100 * ((double)at + 0.5) / (double)chart->column_count;
}

static void draw_column(FILE *page, const struct chart *chart, const struct scale *scale, size_t at)
{
    const struct column *column = &chart->columns[at];
    /* Columns that only just touched would show seams from rounding. */
    const double width = column_width(chart) * (chart->extent > 0 ? 1.01 : 0.76);
    double below = 0;
    double above = 0;
    for (size_t series = 0; series < chart->series_count; series++) {
        const double value = column->value[series];
        if (value == 0)
            continue;
        const double top = value > 0 ? above + value : below;
        *(value > 0 ? &above : &below) += value;
        fprintf(
            page,
            "<rect class=\"ink%u\" x=\"%.3f%%\" y=\"%.2f%%\" width=\"%.3f%%\" height=\"%.2f%%\">"
            "<title>%s, %s: %s</title></rect>\n",
            chart->series[series].ink, column_middle(chart, at) - width / 2, place_of(scale, top),
            width, place_of(scale, 0) - place_of(scale, fabs(value)), column->label.text,
            chart->series[series].name, amount_of(value, chart->unit).text);
    }
}

static void draw_tick(FILE *page, double place, const char *label, bool needs_room)
{
    fprintf(page,
            "<g%s><svg x=\"%.2f%%\" y=\"100%%\"><line class=\"axis\" y2=\"4\"/>"
            "<text y=\"17\" text-anchor=\"middle\">%s</text></svg></g>\n",
            needs_room ? " class=\"wide\"" : "", place, label);
}

static size_t stride_for(size_t count, size_t most)
{
    return count > most ? (count + most - 1) / most : 1;
}

/* Counted from the last, which always has its label. */
static void label_columns(FILE *page, const struct chart *chart)
{
    const size_t count = chart->column_count;
    const size_t wide = stride_for(count, WIDE_LABELS);
    const size_t narrow = wide * stride_for(stride_for(count, wide), NARROW_LABELS);
    for (size_t back = 0; back < count; back += wide)
        draw_tick(page, column_middle(chart, count - 1 - back),
                  chart->columns[count - 1 - back].label.text, back % narrow != 0);
}

static void label_extent(FILE *page, double extent)
{
    const double step = round_step(extent / STEPS_ACROSS);
    for (int tick = 0; tick <= (int)(extent / step + 1e-6); tick++) {
        struct phrase label;
        snprintf(label.text, sizeof label.text, "%g", tick * step);
        draw_tick(page, 100 * tick * step / extent, label.text, false);
    }
}

void draw_legend(FILE *page, const struct series *series, size_t count)
{
    fputs("<p>", page);
    for (size_t at = 0; at < count; at++)
        html_key(page, series[at].ink, series[at].name);
    fputs("</p>\n", page);
}

/* Unlike draw_legend, it leaves out the series that the chart does not show. */
static void explain_colours(FILE *page, const struct chart *chart)
{
    struct series shown[CHART_SERIES];
    size_t count = 0;
    for (size_t series = 0; series < chart->series_count; series++) {
        size_t at = 0;
        while (at < chart->column_count && chart->columns[at].value[series] == 0)
            at++;
        if (at < chart->column_count)
            shown[count++] = chart->series[series];
    }
    draw_legend(page, shown, count);
}

void draw_chart(FILE *page, const struct chart *chart)
{
    const struct scale scale = scale_of(chart);
    fprintf(page,
            "<figure>\n<p>%s</p>\n<div class=\"plot\"><svg role=\"img\" aria-label=\"%s; across: "
            "%s\">\n",
            chart->up, chart->up, chart->across);
    draw_grid(page, &scale, chart->unit);
    for (size_t at = 0; at < chart->column_count; at++)
        draw_column(page, chart, &scale, at);
    draw_level(page, place_of(&scale, 0), true);
    if (chart->extent > 0)
        label_extent(page, chart->extent);
    else
        label_columns(page, chart);
    fprintf(page, "</svg></div>\n<p class=\"across\">%s</p>\n", chart->across);
    if (chart->series_count > 1)
        explain_colours(page, chart);
    fputs("</figure>\n", page);
}

void draw_bar(FILE *page, const struct series *series, const double *percent, size_t count)
{
    fputs("<svg class=\"bar\" role=\"img\">", page);
    double start = 0;
    for (size_t at = 0; at < count; start += percent[at++])
        if (percent[at] > 0)
            fprintf(page,
                    "<rect class=\"ink%u\" x=\"%.2f%%\" width=\"%.2f%%\" height=\"100%%\">"
                    "<title>%s: %s</title></rect>",
                    series[at].ink, start, percent[at], series[at].name,
                    amount_of(percent[at], UNIT_PERCENT).text);
    fputs("</svg>", page);
}
