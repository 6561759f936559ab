// Stands in for the OpenCL loader, and gives any driver the timestamps of one with the faults that FAULT names.
// It is linked with the real loader, which gets every other call.
//   early-markers  A marker is stamped when it is queued, as on Intel's GPUs
//   apple          Times are in ticks of 41.67 ns and not in nanoseconds, as on Apple Silicon
//   fractional     The clock ticks every 52.083 ns and is cut to whole nanoseconds, as on Intel's GPUs
//   early-marks    Markers are stamped early, and so are fills of one word
//   quick-fills    A fill has ended by the time it is queued, as on a fast device with a slow host
//   untimed-fills  A fill's timestamps are zero
//   unsteady       The clock keeps gaining speed
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef int (*Query)(void *event, unsigned what, size_t size, void *value, size_t *written);
typedef int (*Marker)(void *queue, unsigned count, void *after, void *event);
typedef int (*Finish)(void *queue);
typedef int (*Fill)(void *, void *, void *, size_t, size_t, size_t, unsigned, void *, void *);
enum { COMMAND_TYPE = 0x11D1, MARKER = 0x11FE, BARRIER = 0x1205, FILL = 0x1207, QUEUED = 0x1280 };

__attribute__((constructor)) static void announce(void) { fputs("the faulty loader is in use\n", stderr); }

static void *real(const char *name) { return dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), name); }

static int is(const char *fault) { return getenv("FAULT") && strstr(getenv("FAULT"), fault); }

int clEnqueueFillBuffer(void *queue, void *buffer, void *pattern, size_t pattern_bytes, size_t offset, size_t bytes,
                        unsigned count, void *after, void *event) {
  if (is("early-marks") && bytes == 4) return ((Marker)real("clEnqueueMarkerWithWaitList"))(queue, count, after, event);
  int status =
      ((Fill)real("clEnqueueFillBuffer"))(queue, buffer, pattern, pattern_bytes, offset, bytes, count, after, event);
  return status || !is("quick-fills") ? status : ((Finish)real("clFinish"))(queue);
}

int clGetEventProfilingInfo(void *event, unsigned what, size_t size, void *value, size_t *written) {
  static uint64_t first;
  unsigned type = 0;
  ((Query)real("clGetEventInfo"))(event, COMMAND_TYPE, sizeof type, &type, NULL);
  if ((is("early-markers") || is("early-marks")) && (type == MARKER || type == BARRIER)) what = QUEUED;
  int status = ((Query)real("clGetEventProfilingInfo"))(event, what, size, value, written);
  uint64_t *ns = value;
  if (status || !ns || !*ns) return status;
  if (is("untimed-fills") && type == FILL) *ns = 0;
  if (is("apple")) *ns = (unsigned __int128)*ns * 3 / 125;
  if (is("fractional")) *ns = (unsigned __int128)*ns * 12 / 625 * 625 / 12;
  if (is("unsteady")) {
    if (!first) first = *ns - 1000000;
    *ns = (unsigned __int128)(*ns - first) * (*ns - first) / 10000;
  }
  return 0;
}
