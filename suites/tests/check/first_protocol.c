/* PyTorch's Adam in float32, behind samestep's line protocol.

     cc -O2 example.c -o adam -lm
     samestep check torch.optim.Adam --cmd ./adam */
#include <math.h>
#include <stdio.h>
#include <string.h>

#define MOST 1024

static float lr, beta1, beta2, eps, weight_decay;
static float w[MOST], g[MOST], m[MOST], v[MOST];
static int n, t;

static void adam(void) {
    t += 1;
    float c1 = 1 - powf(beta1, t), c2 = 1 - powf(beta2, t);
    for (int i = 0; i < n; i++) {
        float grad = g[i] + weight_decay * w[i];
        m[i] = beta1 * m[i] + (1 - beta1) * grad;
        v[i] = beta2 * v[i] + (1 - beta2) * grad * grad;
        w[i] -= lr * (m[i] / c1) / (sqrtf(v[i] / c2) + eps);
    }
}

static int read_floats(float *values, int count) {
    for (int i = 0; i < count; i++)
        if (scanf("%f", &values[i]) != 1) return 0;
    return 1;
}

static int set(void) {
    char name[32];
    if (scanf("%31s", name) != 1) return 0;
    if (!strcmp(name, "betas")) return read_floats(&beta1, 1) && read_floats(&beta2, 1);
    return read_floats(!strcmp(name, "lr") ? &lr : !strcmp(name, "eps") ? &eps : &weight_decay, 1);
}

int main(void) {
    char word[32];
    if (scanf("samestep %*d %*s") == EOF) return 1;
    puts("takes lr betas eps weight_decay changing");
    fflush(stdout);
    while (scanf("%31s", word) == 1) {
        if (!strcmp(word, "set")) {
            if (!set()) return 1;
            continue;
        }
        if (!strcmp(word, "start")) {
            if (scanf("%d", &n) != 1 || n > MOST || !read_floats(w, n)) return 1;
            for (int i = 0; i < n; i++) m[i] = v[i] = 0;
            t = 0;
        } else {
            if (!read_floats(g, n)) return 1;
            adam();
        }
        for (int i = 0; i < n; i++) printf("%a ", w[i]);
        putchar('\n');
        fflush(stdout);
    }
    return 0;
}
