# Draws docs/figures.svg from docs/figures.tsv. Run it at the top of the source: gnuplot bench/plot.gp
set terminal svg size 1000,760 font "sans-serif,12" background "white"
set output "docs/figures.svg"
set datafile separator "\t"
figures = "docs/figures.tsv"

inputs = "mixed 64B imix jumbo 64KB zeros text 1-flow 1M-flows all-copies no-copies objects real real-joined 10x"
jobs = "fingerprint dedup run analyze encode decode"
place(name) = sum [i = 1:words(inputs)] (word(inputs, i) eq name ? i : 0)
row(job, backend) = strcol(1) eq job && strcol(3) eq backend && place(strcol(2)) > 0 ? place(strcol(2)) : NaN

set logscale x
set xrange [1:150]
set xtics (1, 2, 5, 10, 20, 50, 100) nomirror scale 0
set yrange [words(inputs) + 0.7:0.3]
set ytics 100, 100 nomirror scale 0
set for [i = 1:words(inputs)] ytics add (word(inputs, i) i)
set grid xtics ytics linecolor "#d8d8d8" linetype 1
set border linecolor "#808080"
set tics textcolor "black"
set key at screen 0.5, 0.035 center vertical maxrows 1

set multiplot layout 2, 3 margins 0.09, 0.99, 0.1, 0.92 spacing 0.1, 0.1 title "GB/s on a cached capture"
do for [job in jobs] {
    set title "weir ".job offset 0, -0.6
    plot figures using 9:(row(job, "auto")) title "only reading" pointtype 1 linecolor "#404040", \
         figures using 5:(row(job, "auto")) title "auto" pointtype 7 pointsize 0.8 linecolor "#0072b2", \
         figures using 5:(row(job, "cuda")) title "cuda" pointtype 8 linecolor "#009e73", \
         figures using 5:(row(job, "hybrid")) title "hybrid" pointtype 12 linecolor "#d55e00"
    unset key
}
unset multiplot
