// An independent trace of a program's regions, as a library that the CUDA driver and NVTX both load.
// It ties work to NVTX ranges by CUPTI's external correlation ids, which gpu-timing's regions do not use.
// At exit it prints a line for each range: its path, its own launches, and their nanoseconds.
#include <cupti.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace {

struct Work {
  uint32_t correlation;
  uint64_t ns;
};

// Never destroyed, since the exit handler reads it.
struct State {
  std::mutex mutex;
  std::vector<std::string> paths{"(outside any region)"};
  std::map<uint32_t, uint64_t> range_of_call;
  std::vector<Work> work;
} &state = *new State;

thread_local std::vector<std::string> open_paths;

int push(const char *name) {
  open_paths.push_back(open_paths.empty() ? name : open_paths.back() + "/" + name);
  uint64_t id;
  {
    std::lock_guard lock(state.mutex);
    id = state.paths.size();
    state.paths.push_back(open_paths.back());
  }
  cuptiActivityPushExternalCorrelationId(CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0, id);
  return open_paths.size() - 1;
}

int pop() {
  uint64_t id;
  cuptiActivityPopExternalCorrelationId(CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0, &id);
  open_paths.pop_back();
  return open_paths.size();
}

void CUPTIAPI lend_buffer(uint8_t **buffer, size_t *size, size_t *max_records) {
  *size = 1 << 22;
  *buffer = (uint8_t *)aligned_alloc(8, *size);
  *max_records = 0;
}

template <typename Record>
void add_work(CUpti_Activity *record) {
  auto *work = (Record *)record;
  state.work.push_back({work->correlationId, work->end - work->start});
}

void CUPTIAPI read_buffer(CUcontext, uint32_t, uint8_t *buffer, size_t, size_t valid) {
  std::lock_guard lock(state.mutex);
  for (CUpti_Activity *record = nullptr; cuptiActivityGetNextRecord(buffer, valid, &record) == CUPTI_SUCCESS;) {
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) add_work<CUpti_ActivityKernel9>(record);
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) add_work<CUpti_ActivityMemcpy5>(record);
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) add_work<CUpti_ActivityMemset4>(record);
    if (record->kind == CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION) {
      auto *link = (CUpti_ActivityExternalCorrelation *)record;
      state.range_of_call[link->correlationId] = link->externalId;
    }
  }
  free(buffer);
}

void print_totals() {
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  std::map<std::string, std::pair<long, long>> totals;
  for (Work work : state.work) {
    auto &[launches, ns] = totals[state.paths[state.range_of_call[work.correlation]]];
    launches += 1, ns += work.ns;
  }
  for (auto &[path, total] : totals) printf("%s\t%ld\t%ld\n", path.c_str(), total.first, total.second);
}

}  // namespace

extern "C" int InitializeInjection() {
  if (cuptiActivityRegisterCallbacks(lend_buffer, read_buffer)) return 0;
  for (auto kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET,
                    CUPTI_ACTIVITY_KIND_DRIVER, CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION})
    if (cuptiActivityEnable(kind)) return 0;
  return atexit(print_totals) == 0;
}

extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
  NvtxFunctionTable table;
  unsigned size;
  auto *callbacks = (const NvtxExportTableCallbacks *)export_table(NVTX_ETID_CALLBACKS);
  if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size)) return 0;
  *table[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push;
  *table[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop;
  return 1;
}
