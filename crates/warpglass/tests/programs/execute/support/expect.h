// Checks that count their failures and go on, so that one run shows them all.
#pragma once
#include <cstdio>

static int failures;

static void expect_equal(int line, long long got, long long want) {
  if (got != want) printf("line %d: got %lld, want %lld\n", line, got, want), failures++;
}

static int verdict() {
  puts(failures ? "WRONG" : "OK");
  return failures != 0;
}

#define EQUAL(got, want) expect_equal(__LINE__, (long long)(got), (long long)(want))
#define WORKS(call) EQUAL(call, 0)
// A failed call returns its error, and leaves it to be fetched once.
#define FAILS(call, error) (EQUAL(call, error), EQUAL(cudaGetLastError(), error), WORKS(cudaGetLastError()))
