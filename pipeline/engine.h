/* What the rest of the library may know of an engine. */
#ifndef PIPELINE_ENGINE_H
#define PIPELINE_ENGINE_H

#include "pipeline/device/device.h"

/* NULL until the engine is active. */
struct device *engine_device(const weir_engine *engine);

#endif
