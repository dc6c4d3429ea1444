;; What a library for Emscripten imports, and wasi-libc lacks or has in another form.
(module
  (@dylink.0 (mem-info))
  (import "env" "memory" (memory 0))
  (import "env" "clock_gettime" (func $clock_gettime (param i32 i32) (result i32)))
  (import "GOT.mem" "_CLOCK_REALTIME" (global $realtime (mut i32)))
  (import "GOT.mem" "_CLOCK_MONOTONIC" (global $monotonic (mut i32)))

  ;; Emscripten numbers its clocks, with 0 for the wall clock. In wasi-libc they are addresses.
  (func (export "emscripten_clock_gettime") (param $clock i32) (param $time i32) (result i32)
    (call $clock_gettime
      (select (global.get $monotonic) (global.get $realtime) (local.get $clock))
      (local.get $time)))

  ;; With one thread, nothing ever waits on a condition.
  (func (export "emscripten_pthread_condattr_setclock") (param i32 i32) (result i32) (i32.const 0))

  (func (export "emscripten__Unwind_RaiseException") (param i32) (result i32) unreachable)
  (func (export "emscripten__Unwind_DeleteException") (param i32) unreachable)

  ;; Stores the product of two 128-bit integers, each given as its low and its high half.
  (func (export "emscripten___multi3")
    (param $product i32) (param $a i64) (param $a_high i64) (param $b i64) (param $b_high i64)
    (local $a0 i64) (local $a1 i64) (local $b0 i64) (local $b1 i64) (local $middle i64)
    (local.set $a0 (i64.and (local.get $a) (i64.const 0xffffffff)))
    (local.set $a1 (i64.shr_u (local.get $a) (i64.const 32)))
    (local.set $b0 (i64.and (local.get $b) (i64.const 0xffffffff)))
    (local.set $b1 (i64.shr_u (local.get $b) (i64.const 32)))
    (local.set $middle
      (i64.add
        (i64.mul (local.get $a1) (local.get $b0))
        (i64.shr_u (i64.mul (local.get $a0) (local.get $b0)) (i64.const 32))))
    (i64.store (local.get $product) (i64.mul (local.get $a) (local.get $b)))
    (i64.store offset=8 (local.get $product)
      (i64.add
        (i64.add
          (i64.add (i64.mul (local.get $a1) (local.get $b1)) (i64.shr_u (local.get $middle) (i64.const 32)))
          (i64.shr_u
            (i64.add (i64.mul (local.get $a0) (local.get $b1)) (i64.and (local.get $middle) (i64.const 0xffffffff)))
            (i64.const 32)))
        (i64.add
          (i64.mul (local.get $a) (local.get $b_high))
          (i64.mul (local.get $a_high) (local.get $b)))))))
