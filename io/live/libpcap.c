#include "io/live/libpcap.h"

const struct driver libpcap_driver = {libpcap_open_inlet, libpcap_open_outlet};
