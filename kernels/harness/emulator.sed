# CUDA's two pieces of syntax that are not C++.
s/((\w|::)+(<[^;(){}]*>)?)\s*<<<([^;]*)>>>/emulator::launcher([=](auto... given) { \1(given...); }, \4)/g
s/extern\s+(__align__\([^)]*\)\s*)?__shared__\s+(__align__\([^)]*\)\s*|alignas\([^)]*\)\s*)?([^;]*[^;[:alnum:]_])(\w+)\s*\[\s*\]\s*;/\3* \4 = static_cast<\3*>(emulator::dynamic_shared());/g
s/^/#line 1 "kernel.cu"\n/
