/* The C API of the tailcone flight recorder. Generated from src/api.rs, src/vm_api.rs and tailcone.h.in. */

#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/**
 * A field that takes `tailcone_int`.
 */
#define TAILCONE_INT 0

/**
 * A field that takes `tailcone_uint`.
 */
#define TAILCONE_UINT 1

/**
 * A field that takes `tailcone_double`.
 */
#define TAILCONE_DOUBLE 2

/**
 * A field that takes `tailcone_bool`.
 */
#define TAILCONE_BOOL 3

/**
 * A field that takes `tailcone_string` or `tailcone_text`. It is cut at 4,096 bytes, or sooner among more than three texts.
 */
#define TAILCONE_TEXT 4

/**
 * A size, given with `tailcone_uint`.
 */
#define TAILCONE_BYTES 5

/**
 * A memory address, given with `tailcone_uint`.
 */
#define TAILCONE_ADDRESS 6

/**
 * A length of time in nanoseconds, given with `tailcone_int`.
 */
#define TAILCONE_NANOSECONDS 7

/**
 * A share with 1.0 for 100%, given with `tailcone_double`.
 */
#define TAILCONE_PERCENTAGE 8

/**
 * A frequency in hertz, given with `tailcone_double`.
 */
#define TAILCONE_FREQUENCY 9

/**
 * A type of event, from `tailcone_define_event`.
 */
typedef struct tailcone_event_type tailcone_event_type;

/**
 * Takes managed frames. See `tailcone_vm_frame`.
 */
typedef struct tailcone_frames tailcone_frames;

/**
 * The fixed text of a context, from `tailcone_define_label`.
 */
typedef struct tailcone_label tailcone_label;

/**
 * A named ring of recent messages, from `tailcone_define_log`.
 */
typedef struct tailcone_log_ring tailcone_log_ring;

/**
 * One field of an event type.
 */
typedef struct tailcone_field {
  /**
   * Its name in recordings.
   */
  const char *name;
  /**
   * `TAILCONE_INT`, `TAILCONE_TEXT` and so on.
   */
  uint32_t kind;
  /**
   * Its name for people, or null.
   */
  const char *label;
} tailcone_field;

/**
 * The value of a field, from `tailcone_int`, `tailcone_string` and so on.
 */
typedef struct tailcone_value {
  /**
   * A number's bits, or a text's length.
   */
  uint64_t bits;
  /**
   * A text's bytes, and otherwise null.
   */
  const char *text;
} tailcone_value;

/**
 * A mark that has begun. Keep it where it is until `tailcone_mark_end`.
 */
typedef struct tailcone_mark {
  uint64_t opaque[40];
} tailcone_mark;

/**
 * What a runtime knows about the calling thread. Wherever one is asked for, null is a thread with no managed frames.
 */
typedef struct tailcone_runtime {
  /**
   * Gives the thread's managed frames to `out`, innermost first, or none if they cannot be read safely. It is called
   * only if a stack is to be recorded, and must not record anything.
   */
  void (*frames)(void *data, struct tailcone_frames *out);
  /**
   * Passed to `frames`.
   */
  void *data;
  /**
   * How the names of the native functions that run managed code start, with commas between. In a stack that has both
   * kinds of frame, the managed ones take the place of the first such function and all below it.
   */
  const char *interpreter;
} tailcone_runtime;

/**
 * A collection that is under way. Keep it where it is until `tailcone_vm_gc_end`.
 */
typedef struct tailcone_collection {
  uint64_t opaque[24];
} tailcone_collection;

/**
 * A VM operation that is under way. Keep it where it is until `tailcone_vm_operation_end`.
 */
typedef struct tailcone_operation {
  uint64_t opaque[56];
} tailcone_operation;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Starts recording, with the settings in the environment. Under `tailcone run` it has started already.
 *
 * Gives 0, or -1 after saying why on standard error. Either way, every other call is safe. It runs the `tailcone`
 * command that `tailcone config` installed beside the library.
 */
int tailcone_start(void);

/**
 * Writes a recording of this process to `path`, while its other threads run on.
 *
 * Gives 0, or -1 after saying why on standard error.
 */
int tailcone_dump(const char *path);

/**
 * Defines a type of event, for the life of the process. It may be called before `tailcone_start`.
 *
 * `name` is such as "shop.Order". `settings` is null or the type's own defaults, such as
 * "threshold=20 ms,stackTrace=true". There may be up to 64 fields. All texts are copied.
 * Gives null, which records nothing, after saying why on standard error.
 */
const struct tailcone_event_type *tailcone_define_event(const char *name,
                                                        const char *label,
                                                        const char *settings,
                                                        const struct tailcone_field *fields,
                                                        size_t field_count);

/**
 * Whether events of a type are being recorded.
 */
bool tailcone_is_enabled(const struct tailcone_event_type *event_type);

/**
 * Records an event, with one value for each field. `TAILCONE_EMIT` is shorter.
 */
void tailcone_emit(const struct tailcone_event_type *event_type,
                   const struct tailcone_value *values,
                   size_t count);

/**
 * Starts the clock for an event with a duration. Gives 0, without reading the clock, if the type is off.
 */
uint64_t tailcone_begin(const struct tailcone_event_type *event_type);

/**
 * Records an event that has lasted since `tailcone_begin` gave `start`, on any thread. `TAILCONE_END` is shorter.
 */
void tailcone_end(const struct tailcone_event_type *event_type,
                  uint64_t start,
                  const struct tailcone_value *values,
                  size_t count);

/**
 * Defines a log, for the life of the process. It keeps at least its last 64 entries.
 */
const struct tailcone_log_ring *tailcone_define_log(const char *name);

/**
 * Adds a message to a log, or to "Messages" if that is null. It is cut at 456 bytes. `tailcone_logf` formats one.
 */
void tailcone_log(const struct tailcone_log_ring *log,
                  const char *message);

/**
 * Logs a message, and lists it as open until `tailcone_mark_end`. It is cut at 200 bytes.
 */
void tailcone_mark_begin(struct tailcone_mark *mark,
                         const struct tailcone_log_ring *log,
                         const char *message);

/**
 * Logs the mark's message again, with "done" or, if an error or exception ends it, "unwound". A mark that has not
 * begun, or has ended already, is left alone.
 */
void tailcone_mark_end(struct tailcone_mark *mark,
                       bool is_unwound);

/**
 * Defines the fixed text of a context, for the life of the process.
 */
const struct tailcone_label *tailcone_define_label(const char *text);

/**
 * Notes what the thread is working on: a label, and the first `count` of two numbers. Contexts nest.
 *
 * Gives what `tailcone_context_leave` takes, on the same thread.
 */
uint64_t tailcone_context_enter(const struct tailcone_label *label,
                                size_t count,
                                uint64_t first,
                                uint64_t second);

/**
 * Leaves a context, and any that were entered after it.
 */
void tailcone_context_leave(uint64_t context);

/**
 * Has the calling thread's allocations pass unrecorded, or recorded again. Calls nest.
 */
void tailcone_mute(bool is_muted);

/**
 * Whether recording has started.
 */
bool tailcone_is_started(void);

/**
 * Adds a managed frame, and says whether there is room for more. `source` is its file or class, and is null for one of
 * the runtime's own functions. A line of 0 is unknown.
 */
bool tailcone_vm_frame(struct tailcone_frames *out,
                       const char *source,
                       const char *function,
                       uint32_t line);

/**
 * Says, before the first frame, that they are from later than the event. Every reader then shows that.
 */
void tailcone_vm_frames_taken_later(struct tailcone_frames *out);

/**
 * Names the runtime whose frames a crash on the calling thread is to show. It must last until this is called again.
 *
 * It is asked in a signal handler, wherever the thread was. If it faults or hangs, the report has only native frames.
 */
void tailcone_vm_set_thread_runtime(const struct tailcone_runtime *runtime);

/**
 * Has stacks that pass through `size` bytes of compiled code, up to 64 MiB, show this function.
 */
void tailcone_vm_name_code(const void *code, size_t size, const char *source, const char *function);

/**
 * Forgets the names of all code that overlaps these bytes.
 */
void tailcone_vm_forget_code(const void *code, size_t size);

/**
 * The present moment, for the calls that take a `since`.
 */
uint64_t tailcone_vm_now(void);

/**
 * A request for `size` bytes has made the thread take a new buffer of `tlab_size`. Call it for every refill; they are sampled.
 */
void tailcone_vm_new_tlab(const struct tailcone_runtime *runtime,
                          const char *class_name,
                          size_t size,
                          size_t tlab_size);

/**
 * An object of `size` bytes has been allocated outside the thread's buffer. Small ones are sampled.
 */
void tailcone_vm_outside_tlab(const struct tailcone_runtime *runtime,
                              const char *class_name,
                              size_t size);

/**
 * A request for `size` bytes has forced the collection `gc_id`.
 */
void tailcone_vm_allocation_requiring_gc(const struct tailcone_runtime *runtime,
                                         uint32_t gc_id,
                                         size_t size);

/**
 * A request for `size` bytes has been refused.
 */
void tailcone_vm_allocation_failed(const struct tailcone_runtime *runtime, size_t size);

/**
 * Begins a collection by the collector `name`, with the heap's bytes as they are. Gives its id.
 */
uint32_t tailcone_vm_gc_begin(struct tailcone_collection *collection,
                              const char *name,
                              const char *cause,
                              bool is_young,
                              uint64_t used,
                              uint64_t committed);

/**
 * The program was paused for a collection from `since` until now.
 */
void tailcone_vm_gc_paused(struct tailcone_collection *collection,
                           uint64_t since,
                           const char *phase);

/**
 * Ends a collection. One that has not begun, or has ended already, is left alone.
 */
void tailcone_vm_gc_end(struct tailcone_collection *collection, uint64_t used, uint64_t committed);

/**
 * A request for `size` bytes to describe code has failed. `is_class` says that they were for a class itself, and `object`
 * what they were for. Its stack has the native frames up to the first managed one, and then the managed ones.
 */
void tailcone_vm_metaspace_allocation_failure(const struct tailcone_runtime *runtime,
                                              const char *loader,
                                              bool is_anonymous,
                                              size_t size,
                                              bool is_class,
                                              const char *object);

/**
 * A compilation has ended. `failure` is null if it made `code_size` bytes of code, and otherwise says why not.
 */
void tailcone_vm_compilation(uint64_t since,
                             uint32_t id,
                             const char *compiler,
                             const char *source,
                             const char *function,
                             uint16_t level,
                             bool is_osr,
                             size_t code_size,
                             const char *failure);

/**
 * The code of the compilation `id` has been left for the interpreter, at `line` or 0 and the place `index`.
 */
void tailcone_vm_deoptimization(const struct tailcone_runtime *runtime,
                                uint32_t id,
                                const char *compiler,
                                const char *source,
                                const char *function,
                                uint32_t line,
                                uint32_t index,
                                const char *reason,
                                const char *action);

/**
 * The space for compiled code that is named `heap` has run out, for the `count`th time.
 */
void tailcone_vm_code_cache_full(const char *heap, uint32_t count);

/**
 * An exception is being thrown.
 */
void tailcone_vm_exception(const struct tailcone_runtime *runtime,
                           const char *class_name,
                           const char *message);

/**
 * `loader` has finished loading a class.
 */
void tailcone_vm_class_loaded(const struct tailcone_runtime *runtime,
                              uint64_t since,
                              const char *class_name,
                              const char *loader);

/**
 * The last of a class is gone.
 */
void tailcone_vm_class_unloaded(const char *class_name, const char *loader);

/**
 * A class has been given new code, for the `count`th time.
 */
void tailcone_vm_class_redefined(const struct tailcone_runtime *runtime,
                                 const char *class_name,
                                 uint32_t count);

/**
 * Begins work that the runtime does for itself. `stops_world` says whether managed code stands still for it.
 */
void tailcone_vm_operation_begin(struct tailcone_operation *operation,
                                 const char *name,
                                 bool stops_world);

/**
 * Ends it. One that has not begun, or has ended already, is left alone.
 */
void tailcone_vm_operation_end(struct tailcone_operation *operation);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus


/* Values for fields. */
static inline tailcone_value tailcone_uint(uint64_t number) {
    const tailcone_value value = {number, NULL};
    return value;
}
static inline tailcone_value tailcone_int(int64_t number) { return tailcone_uint((uint64_t)number); }
static inline tailcone_value tailcone_bool(bool flag) { return tailcone_uint(flag); }
static inline tailcone_value tailcone_double(double number) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return tailcone_uint(bits);
}
static inline tailcone_value tailcone_text(const char *text, size_t length) {
    const tailcone_value value = {length, text};
    return value;
}
static inline tailcone_value tailcone_string(const char *string) {
    return tailcone_text(string, string ? strlen(string) : 0);
}

/* Records an event with one or more values, which are not evaluated if its type is off. */
#define TAILCONE_EMIT(event_type, ...)                                                             \
    do {                                                                                           \
        const tailcone_event_type *const tailcone_type_ = (event_type);                            \
        if (tailcone_type_ && (__atomic_load_n((const char *)tailcone_type_, __ATOMIC_RELAXED) & 1 || \
                               tailcone_is_enabled(tailcone_type_))) {                             \
            const tailcone_value tailcone_values_[] = {__VA_ARGS__};                               \
            tailcone_emit(tailcone_type_, tailcone_values_, sizeof tailcone_values_ / sizeof *tailcone_values_); \
        }                                                                                          \
    } while (0)

/* The same for an event that has lasted since tailcone_begin gave `start`. */
#define TAILCONE_END(event_type, start, ...)                                                       \
    do {                                                                                           \
        const uint64_t tailcone_start_ = (start);                                                  \
        if (tailcone_start_) {                                                                     \
            const tailcone_value tailcone_values_[] = {__VA_ARGS__};                               \
            tailcone_end((event_type), tailcone_start_, tailcone_values_, sizeof tailcone_values_ / sizeof *tailcone_values_); \
        }                                                                                          \
    } while (0)

/* Adds a message to a log, formatted as by printf. */
__attribute__((format(printf, 2, 3))) static inline void tailcone_logf(const tailcone_log_ring *log, const char *format, ...) {
    char message[512];
    va_list arguments;
    if (!format || !tailcone_is_started()) return;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    tailcone_log(log, message);
}

#if defined(__cplusplus) && __cplusplus >= 201703L
#include <exception>

namespace tailcone {

/* A mark that ends with its scope, as "unwound" if an exception ends that. */
class Mark {
  public:
    Mark(const tailcone_log_ring *log, const char *message) { tailcone_mark_begin(&mark_, log, message); }
    ~Mark() { tailcone_mark_end(&mark_, std::uncaught_exceptions() > exceptions_); }
    Mark(const Mark &) = delete;
    Mark &operator=(const Mark &) = delete;

  private:
    tailcone_mark mark_;
    int exceptions_ = std::uncaught_exceptions();
};

/* A context that ends with its scope. */
class Context {
  public:
    explicit Context(const tailcone_label *label) : outer_(tailcone_context_enter(label, 0, 0, 0)) {}
    Context(const tailcone_label *label, uint64_t first) : outer_(tailcone_context_enter(label, 1, first, 0)) {}
    Context(const tailcone_label *label, uint64_t first, uint64_t second) : outer_(tailcone_context_enter(label, 2, first, second)) {}
    ~Context() { tailcone_context_leave(outer_); }
    Context(const Context &) = delete;
    Context &operator=(const Context &) = delete;

  private:
    uint64_t outer_;
};

}  // namespace tailcone
#endif
