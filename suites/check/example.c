/* PyTorch's Adam in float32, behind samestep's line protocol.

     cc -O2 example.c -o adam -lm
     samestep check torch.optim.Adam --cmd ./adam

   A kernel needs only `set`, `start` and `step`. Each further request belongs to one word of its
   first line. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#define MOST 70000
#define TENSORS 8

typedef struct { float lr, beta1, beta2, eps, weight_decay; } Settings;
typedef struct { int first, size, group, skipped; } Tensor;
typedef struct { float m[MOST], v[MOST]; int t[TENSORS]; } State;

static const Settings defaults = {1e-3f, 0.9f, 0.999f, 1e-8f, 0};
static Settings groups[TENSORS];
static Tensor tensors[TENSORS];
static State state, saved;
static float weights[MOST], gradients[MOST];
/* The elements and the tensors of this run, and the tensors that are described for the next. */
static int elements, count, described;

static void adam(Settings s, int t, int n, float *w, const float *g, float *m, float *v) {
    float c1 = 1 - powf(s.beta1, t), c2 = 1 - powf(s.beta2, t);
    for (int i = 0; i < n; i++) {
        float grad = g[i] + s.weight_decay * w[i];
        m[i] = s.beta1 * m[i] + (1 - s.beta1) * grad;
        v[i] = s.beta2 * v[i] + (1 - s.beta2) * grad * grad;
        w[i] -= s.lr * (m[i] / c1) / (sqrtf(v[i] / c2) + s.eps);
    }
}

static void step(void) {
    for (int k = 0; k < count; k++) {
        Tensor *x = tensors + k;
        if (!x->skipped) {
            state.t[k] += 1;
            adam(groups[x->group], state.t[k], x->size, weights + x->first, gradients + x->first,
                 state.m + x->first, state.v + x->first);
        }
        x->skipped = 0;
    }
}

/* From here on is the protocol. */

static int read_floats(float *values, int n) {
    for (int i = 0; i < n; i++)
        if (scanf("%f", &values[i]) != 1) return 0;
    return 1;
}

static int read_index(int *index) {
    return scanf("%d", index) == 1 && *index >= 0 && *index < TENSORS;
}

static int answer(const float *values, int n) {
    for (int i = 0; i < n; i++) printf("%a ", values[i]);
    putchar('\n');
    return fflush(stdout) == 0;
}

static float *setting(Settings *s, const char *name, int member) {
    if (!strcmp(name, "betas")) return member ? &s->beta2 : &s->beta1;
    return !strcmp(name, "lr") ? &s->lr : !strcmp(name, "eps") ? &s->eps : &s->weight_decay;
}

/* For the groups from `first` up to `end`. */
static int set(int first, int end) {
    char name[32];
    float value;
    if (scanf("%31s", name) != 1) return 0;
    for (int member = 0; member < (strcmp(name, "betas") ? 1 : 2); member++) {
        if (!read_floats(&value, 1)) return 0;
        for (int k = first; k < end; k++) *setting(groups + k, name, member) = value;
    }
    return 1;
}

static int say_default(void) {
    char name[32];
    Settings s = defaults;
    if (scanf("%31s", name) != 1) return 0;
    float values[] = {*setting(&s, name, 0), *setting(&s, name, 1)};
    return answer(values, strcmp(name, "betas") ? 1 : 2);
}

static int describe(void) {
    if (described == TENSORS) return 0;
    Tensor *x = tensors + described;
    int rank, length;
    if (!read_index(&x->group) || scanf("%d", &rank) != 1) return 0;
    x->first = described++ ? x[-1].first + x[-1].size : 0;
    for (x->size = 1; rank > 0; rank--, x->size *= length)
        if (scanf("%d", &length) != 1) return 0;
    return 1;
}

static int start(void) {
    if (scanf("%d", &elements) != 1 || elements > MOST) return 0;
    memset(&state, 0, sizeof state);
    count = described;
    described = 0;
    return read_floats(weights, elements) && answer(weights, elements);
}

static int serve(const char *request) {
    int k;
    if (!strcmp(request, "set")) return set(0, TENSORS);
    if (!strcmp(request, "group")) return read_index(&k) && set(k, k + 1);
    if (!strcmp(request, "default")) return say_default();
    if (!strcmp(request, "tensor")) return describe();
    if (!strcmp(request, "start")) return start();
    if (!strcmp(request, "gradient")) return answer(gradients, elements);
    if (!strcmp(request, "save")) {
        saved = state;
    } else if (!strcmp(request, "load")) {
        state = saved;
    } else if (!strcmp(request, "skip")) {
        if (!read_index(&k)) return 0;
        tensors[k].skipped = 1;
    } else {
        if (!read_floats(gradients, elements)) return 0;
        step();
        return answer(weights, elements);
    }
    return 1;
}

int main(void) {
    char request[32];
    if (scanf("samestep %*d %*s") == EOF) return 1;
    printf("takes lr betas eps weight_decay changing retuning tensors groups absent saving "
           "gradients defaults most=%d\n", MOST);
    fflush(stdout);
    while (scanf("%31s", request) == 1)
        if (!serve(request)) return 1;
    return 0;
}
