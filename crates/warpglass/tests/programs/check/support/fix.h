// One source for a wrong program and its right twin. A program that includes this is checked again with -DFIXED.
#pragma once

#ifdef FIXED
constexpr bool FIXED_FORM = true;
#define FIX(...) __VA_ARGS__
#define PICK(wrong, right) right
#else
constexpr bool FIXED_FORM = false;
#define FIX(...)
#define PICK(wrong, right) wrong
#endif
