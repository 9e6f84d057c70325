"""A plugin as the manual of 0.1.0 teaches it. Its files are 56 bits as text, like the spiking network's."""

import numpy as np

from kheperad.api import Encoding, Needs, Plugin
from kheperad.batch import STEP, Batch, BatchController, blocks, kernel
from kheperad.lanes import floats, load, store

MARK = b"e"


@kernel(STEP)
def step(constants, state, inputs, wheels):
    for wheel in range(2):
        speed = floats(constants[0])
        for sensor in range(8):
            speed -= load(state, 8 * wheel + sensor) * load(inputs, sensor) * 100.0
        store(wheels, wheel, speed)


class Switches(Encoding):
    bits, needs = 56, Needs(("proximity",), khepera_ring=True)

    def batch(self, genomes, seeds):
        return Batch(step, np.array([80], np.float32), blocks(genomes.T, len(seeds) // len(genomes)))

    def file(self, bits, origin):
        return MARK + (bits + 48).tobytes()

    def genome(self, source):
        return np.frombuffer(source.data[1:], np.uint8) - 48


class Elder(BatchController):
    def __init__(self, bits, seed):
        self.bits = bits
        super().__init__(Switches.needs, seed)

    def batch(self, seeds):
        return Switches().batch(self.bits[None], seeds)


class ElderPlugin(Plugin):
    def recognises(self, data):
        return data.startswith(MARK)

    def build(self, source, robot, seed):
        return Elder(Switches().genome(source), seed)

    def encoding(self, parameters, robot):
        return Switches()
