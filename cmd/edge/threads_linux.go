package main

// In a build with cgo, glibc makes the threads. It maps 8 MB of stack and 64 MB of heap for each, which Go does
// not use, but which count against an rlimit. A burst of system calls would then end the process.
// This must run before the Go runtime starts its first thread.

/*
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>

#ifdef __GLIBC__
static int is_limited(int resource) {
	struct rlimit limit;
	return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

__attribute__((constructor)) static void make_threads_small(void) {
	pthread_attr_t attributes;
	if ((is_limited(RLIMIT_DATA) || is_limited(RLIMIT_AS)) && pthread_attr_init(&attributes) == 0) {
		pthread_attr_setstacksize(&attributes, 256 << 10);
		pthread_setattr_default_np(&attributes);
		pthread_attr_destroy(&attributes);
		mallopt(M_ARENA_MAX, 1);
	}
}
#endif
*/
import "C"
