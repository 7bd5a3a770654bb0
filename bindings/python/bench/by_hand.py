"""Runs a graph as careful wgpu-py code would: bind groups made ahead, one pass, and no clear that is not needed.

It takes only launches and copies, with numbers for sizes and with values that are numbers, vectors or flat structs.
"""

import math
import re
import struct
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from kernelgraph import KernelInfo, KernelInfos

Keys = dict[str, Any]


@dataclass
class Launch:
    pipeline: Any
    groups: list[Any]
    grid: list[int]


def uniform_bytes(source: str, name: str, value: Any) -> bytes:
    kind = re.findall(rf"var<uniform> {name}: (\w+)", source)[0]
    if members := re.findall(rf"struct {kind} \{{([^}}]*)", source):
        numbers = [(value[key], scalar) for key, scalar in re.findall(r"(\w+): (\w+)", members[0])]
    else:
        numbers = [(it, kind) for it in np.ravel(value)]
    packed = b"".join(struct.pack("f" if "f" in scalar else "i", it) for it, scalar in numbers)
    return packed.ljust(16 * math.ceil(len(packed) / 16), b"\0")


class ByHand:
    def __init__(self, device: Any, graph: Keys, kernels: KernelInfos) -> None:
        self.device = device
        self.pipelines: Keys = {}
        self.buffers = {
            name: device.create_buffer(size=4 * it["len"], usage="STORAGE|COPY_SRC|COPY_DST")
            for name, it in graph["buffers"].items()
        }
        self.bindable = {name: {"buffer": it} for name, it in self.buffers.items()} | {
            name: device.create_texture(
                size=(*it["size"], 1), format=it["format"], usage="TEXTURE_BINDING|STORAGE_BINDING"
            ).create_view()
            for name, it in graph.get("textures", {}).items()
        }
        self.clears: defaultdict[str | None, list[Any]] = defaultdict(list)
        self.commands: defaultdict[str | None, list[Launch | Keys]] = defaultdict(list)
        settled = {name for name, it in graph["buffers"].items() if it.get("persistent") or it.get("uninitialized")}
        for node in graph["nodes"]:
            phase = node.get("phase")
            if "copy" in node:
                settled.add(node["copy"]["to"])
                self.commands[phase].append(node["copy"])
                continue
            info = kernels[node["kernel"]]
            for binding in info.bindings:
                bound = str(node["bind"][binding.name])
                if bound in self.buffers and bound not in settled and binding.access != "write":
                    self.clears[phase].append(self.buffers[bound])
                settled.add(bound)
            self.commands[phase].append(self.launch(node, graph["kernels"][info.kernel]["source"], info))

    def launch(self, node: Keys, code: str, info: KernelInfo) -> Launch:
        if code not in self.pipelines:
            module = self.device.create_shader_module(code=code)
            self.pipelines[code] = self.device.create_compute_pipeline(layout="auto", compute={"module": module})
        pipeline, entries = self.pipelines[code], defaultdict(list)
        for it in info.bindings:
            value = node["bind"][it.name]
            resource = self.bindable.get(str(value)) or {
                "buffer": self.device.create_buffer_with_data(data=uniform_bytes(code, it.name, value), usage="UNIFORM")
            }
            entries[it.group].append({"binding": it.binding, "resource": resource})
        groups = [
            self.device.create_bind_group(layout=pipeline.get_bind_group_layout(group), entries=entries[group])
            for group in range(len(entries))
        ]
        grid = [math.ceil(a / b) for a, b in zip(np.ravel(node["threads"]), info.workgroup_size or (), strict=False)]
        return Launch(pipeline, groups, grid)

    def run(self, phase: str | None = None) -> None:
        encoder = self.device.create_command_encoder()
        for buffer in self.clears[phase]:
            encoder.clear_buffer(buffer)
        compute: Any = None
        pipeline = None
        for command in self.commands[phase]:
            if not isinstance(command, Launch):
                if compute:
                    compute.end()
                compute = pipeline = None
                source, target = self.buffers[command["from"]], self.buffers[command["to"]]
                encoder.copy_buffer_to_buffer(source, 0, target, 0, source.size)
                continue
            compute = compute or encoder.begin_compute_pass()
            if pipeline is not command.pipeline:
                pipeline = command.pipeline
                compute.set_pipeline(pipeline)
            for index, group in enumerate(command.groups):
                compute.set_bind_group(index, group)
            compute.dispatch_workgroups(*command.grid)
        if compute:
            compute.end()
        self.device.queue.submit([encoder.finish()])

    def finish(self) -> None:
        """The public way to wait goes through a polling thread, which adds to each wait."""
        self.device._poll_wait()
