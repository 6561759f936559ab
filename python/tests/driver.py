"""Launches a kernel of known length through the CUDA driver, or through its stand-in."""

import ctypes
from ctypes import byref, c_uint64, c_void_p

SPIN = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry spin(.param .u64 ns) {
    .reg .u64 %end, %now;
    .reg .pred %more;
    ld.param.u64 %end, [ns];
    mov.u64 %now, %globaltimer;
    add.u64 %end, %end, %now;
AGAIN:
    mov.u64 %now, %globaltimer;
    setp.lt.u64 %more, %now, %end;
    @%more bra AGAIN;
    ret;
}
"""


class Stream:
    def __init__(self, handle):
        self.handle = handle

    def __cuda_stream__(self):
        return 0, self.handle


class Driver:
    def __init__(self, library=None):
        self.library = library or ctypes.CDLL("libcuda.so.1")
        self.context, module, self.kernel, stream = c_void_p(), c_void_p(), c_void_p(), c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", byref(self.context), 0)
        self.bind()
        self.call("cuModuleLoadData", byref(module), SPIN)
        self.call("cuModuleGetFunction", byref(self.kernel), module, b"spin")
        self.call("cuStreamCreate", byref(stream), 1)
        self.stream = Stream(stream.value)

    def call(self, name, *arguments):
        if status := getattr(self.library, name)(*arguments):
            raise OSError(f"{name} failed with status {status}")

    def bind(self):
        self.call("cuCtxSetCurrent", self.context)

    def spin(self, micros, stream=None):
        ns, handle = c_uint64(micros * 1000), self.stream.handle if stream is None else stream
        arguments = (c_void_p * 1)(ctypes.addressof(ns))
        self.call("cuLaunchKernel", self.kernel, 1, 1, 1, 1, 1, 1, 0, c_void_p(handle), arguments, None)

    def wait(self):
        self.call("cuCtxSynchronize")


def is_spin(time_s, micros):
    """A spin takes as much longer than its argument as an empty kernel takes."""
    return micros < time_s * 1e6 < micros + 2
