"""Task graphs of WGSL kernels on any GPU, with numpy arrays in and out.

Build a `Graph`, or `load` a graph file. Compile it for the outputs that you want, and run the `Program`.
"""

from ._device import Adapter, Device, adapters
from ._errors import Error, Finding, Location
from ._graph import Graph, load
from ._handles import RUN_NUMBER, Expression, Handle, Resource
from ._module import Call, Kernel, Module, Struct
from ._program import Pending, Program, Stats
from ._reports import BindingInfo, CheckReport, KernelInfo, KernelInfos, Plan, PlannedNode, Trace

__all__ = [
    "RUN_NUMBER",
    "Adapter",
    "BindingInfo",
    "Call",
    "CheckReport",
    "Device",
    "Error",
    "Expression",
    "Finding",
    "Graph",
    "Handle",
    "Kernel",
    "KernelInfo",
    "KernelInfos",
    "Location",
    "Module",
    "Pending",
    "Plan",
    "PlannedNode",
    "Program",
    "Resource",
    "Stats",
    "Struct",
    "Trace",
    "adapters",
    "load",
]
