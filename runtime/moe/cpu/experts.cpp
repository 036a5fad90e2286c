// Two passes. The first takes each group of rows through its first matrix and its gate. In the
// second a thread owns some columns of the output and adds every group's part of them, so that
// nothing is locked, and the order of the sums does not depend on the threads.
#include "moe/experts.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/units.h"
#include "ep/failure.h"
#include "ep/protocol/numbers.h"
#include "moe/cpu/kernels.h"
#include "moe/cpu/threads.h"
#include "moe/groups.h"

namespace tokenyard::moe {
namespace {

// A group's prepared rows and its sums should stay in a core's own cache.
constexpr int kGroupRows = 192;
constexpr size_t kSumsFloats = size_t{kGroupRows} * 192;
constexpr int kWidestColumns = 512;
constexpr int kTasksPerThread = 8;

// Aligned, and only ever grown. It starts as zeros, since kernels also compute on padding.
template <class T>
class Scratch {
 public:
  T* get() const { return data_.get(); }
  void reserve(size_t count) {
    if (count <= count_) return;
    const size_t bytes = ep::round_up(count * sizeof(T));
    std::unique_ptr<T, Free> larger(static_cast<T*>(std::aligned_alloc(ep::kLine, bytes)));
    if (larger == nullptr) throw std::bad_alloc();
    std::fill_n(larger.get(), count, T{});
    data_ = std::move(larger);
    count_ = count;
  }

 private:
  struct Free {
    void operator()(T* data) const { std::free(data); }
  };
  std::unique_ptr<T, Free> data_;
  size_t count_ = 0;
};

struct Workbench {
  Scratch<float> prepared, sums, ups, bias, totals;
};

struct Columns {
  int first, count;
};

// `total` columns in about so many even parts, of whole runs.
class ColumnSplit {
 public:
  ColumnSplit(int total, int64_t parts)
      : total_(total), width_(static_cast<int>(ep::round_up(ceil_div(total, parts), kRun))) {}
  int width() const { return width_; }
  int parts() const { return static_cast<int>(ceil_div(total_, width_)); }
  Columns operator[](int part) const {
    return {part * width_, std::min(width_, total_ - part * width_)};
  }

 private:
  int total_, width_;
};

class Pass {
 public:
  Pass(const Kernels& kernels, const Form& form, std::span<const Weights> weights,
       const Batch& batch, const Groups& groups, std::byte* inner_rows)
      : kernels_(kernels),
        form_(form),
        weights_(weights),
        batch_(batch),
        groups_(groups),
        inner_rows_(inner_rows),
        value_bytes_(ep::bytes_of(form.type)) {}

  void project_up(const Groups::Group& group, Columns columns, const Workbench& bench) const {
    const Weights& expert = weights_[group.expert];
    const Matrix matrix{expert.up, form_.hidden, form_.up_outputs(), form_.is_transposed};
    prepare(group, form_.hidden, bench,
            [&](int row) { return batch_.input + value_bytes_ * form_.hidden * token_of(row); });
    const int spread = form_.gating == Gating::kInterleaved ? 2 : 1;
    const bool has_ups = form_.gating == Gating::kConcatenated;
    const ColumnSplit split = split_for(group, spread * columns.count);
    for (int part = 0; part < split.parts(); ++part) {
      const int first = spread * columns.first + split[part].first, count = split[part].count;
      const std::byte* next = start_of(matrix, first + count);
      Product product{matrix,
                      first,
                      count,
                      bench.prepared.get(),
                      group.rows,
                      bench.sums.get(),
                      stride_of(split),
                      has_ups ? start_of(matrix, form_.inner + first) : next};
      multiply(product, expert.up_bias, bench);
      if (has_ups) {
        product.first += form_.inner;
        product.sums = bench.ups.get();
        product.following = next;
        multiply(product, expert.up_bias, bench);
      }
      for (int row = 0; row < group.rows; ++row) {
        float* sums = bench.sums.get() + row * product.stride;
        kernels_.gate(form_, sums, bench.ups.get() + row * product.stride, count / spread);
        kernels_.narrow(inner_row(group.first_row + row) + first / spread * value_bytes_, sums,
                        count / spread);
      }
    }
  }

  void project_down(Columns columns, const Workbench& bench) const {
    const size_t width = ep::round_up(columns.count, kRun);
    float* const totals = bench.totals.get();
    std::fill_n(totals, width * batch_.tokens, 0.0F);
    for (size_t index = 0; index < groups_.all.size(); ++index) {
      const Groups::Group& group = groups_.all[index];
      const Matrix matrix = down_of(group);
      const Matrix next = down_of(groups_.all[(index + 1) % groups_.all.size()]);
      prepare(group, form_.inner, bench, [&](int row) { return inner_row(row); });
      const ColumnSplit split = split_for(group, columns.count);
      for (int part = 0; part < split.parts(); ++part) {
        const auto [offset, count] = split[part];
        const Product product{matrix,
                              columns.first + offset,
                              count,
                              bench.prepared.get(),
                              group.rows,
                              bench.sums.get(),
                              stride_of(split),
                              part + 1 == split.parts() ? start_of(next, columns.first) : nullptr};
        multiply(product, weights_[group.expert].down_bias, bench);
        for (int row = 0; row < group.rows; ++row) {
          kernels_.add_scaled(totals + token_of(group.first_row + row) * width + offset,
                              product.sums + row * product.stride,
                              batch_.scales[groups_.choice_of_row[group.first_row + row]], count);
        }
      }
    }
    for (size_t token = 0; token < static_cast<size_t>(batch_.tokens); ++token) {
      kernels_.narrow(batch_.output + (token * form_.hidden + columns.first) * value_bytes_,
                      totals + token * width, columns.count);
    }
  }

 private:
  int token_of(int row) const { return groups_.choice_of_row[row] / batch_.top_k; }
  std::byte* inner_row(int row) const { return inner_rows_ + value_bytes_ * form_.inner * row; }

  Matrix down_of(const Groups::Group& group) const {
    return {weights_[group.expert].down, form_.inner, form_.hidden, form_.is_transposed};
  }

  const std::byte* start_of(const Matrix& matrix, int output) const {
    return matrix.data + value_bytes_ * output * (matrix.is_transposed ? 1 : matrix.inputs);
  }

  // As many columns at once as there is room for sums. The padding spreads rows over the cache.
  static ColumnSplit split_for(const Groups::Group& group, int columns) {
    const auto widest = static_cast<int64_t>(kSumsFloats / group.rows / kRun - 1) * kRun;
    return {columns, ceil_div(columns, widest)};
  }
  static size_t stride_of(const ColumnSplit& split) {
    return split.width() + ep::kLine / sizeof(float);
  }

  template <class F>
  void prepare(const Groups::Group& group, int inputs, const Workbench& bench, F&& row_at) const {
    std::array<const std::byte*, kGroupRows> rows;
    for (int row = 0; row < group.rows; ++row) rows[row] = row_at(group.first_row + row);
    kernels_.prepare(std::span(rows).first(group.rows), inputs, bench.prepared.get());
  }

  void multiply(const Product& product, const std::byte* bias, const Workbench& bench) const {
    kernels_.multiply(product);
    if (bias == nullptr) return;
    ep::with_format(form_.type, [&]<class Format>(Format) {
      for (int i = 0; i < product.count; ++i) {
        bench.bias.get()[i] = ep::value_at<Format>(bias, product.first + i);
      }
    });
    for (int row = 0; row < product.rows; ++row) {
      kernels_.add_scaled(product.sums + row * product.stride, bench.bias.get(), 1, product.count);
    }
  }

  const Kernels& kernels_;
  const Form& form_;
  std::span<const Weights> weights_;
  const Batch& batch_;
  const Groups& groups_;
  std::byte* inner_rows_;
  size_t value_bytes_;
};

class CpuExperts : public Experts {
 public:
  CpuExperts(const Kernels& for_f32, const Kernels& for_bf16)
      : for_f32_(for_f32), for_bf16_(for_bf16) {}

  void run(const Form& form, std::span<const Weights> weights, const Batch& batch,
           const Launch& launch) override {
    check_call(form, weights, batch);
    ep::check_range("the number of threads", launch.threads, 1, 4096);
    for (int first = 0; first < batch.tokens; first += kMostTokens) {
      run_part(form, weights, part_of(form, batch, first), launch.threads);
    }
  }

 private:
  void run_part(const Form& form, std::span<const Weights> weights, const Batch& batch,
                int threads) {
    groups_.sort(batch, static_cast<int>(weights.size()), kGroupRows);
    const auto groups = static_cast<int>(groups_.all.size());
    // Few columns of a transposed matrix are short runs of memory, which are slow to read.
    const int wanted_tasks =
        threads == 1 ? 1 : (form.is_transposed ? 2 : kTasksPerThread) * threads;
    const ColumnSplit up(form.inner, ceil_div(wanted_tasks, std::max(groups, 1)));
    const ColumnSplit down(form.hidden,
                           threads * ceil_div(form.hidden, int64_t{threads} * kWidestColumns));
    reserve(form, static_cast<size_t>(down.width()) * batch.tokens, threads);

    const Kernels& kernels = form.type == TY_EP_BF16 ? for_bf16_ : for_f32_;
    const Pass pass(kernels, form, weights, batch, groups_, inner_rows_.get());
    share_out(groups * up.parts(), threads, [&](int task, int thread) {
      pass.project_up(groups_.all[task / up.parts()], up[task % up.parts()], benches_[thread]);
    });
    share_out(down.parts(), threads,
              [&](int task, int thread) { pass.project_down(down[task], benches_[thread]); });
  }

  void reserve(const Form& form, size_t totals, int threads) {
    int rows = 0;
    for (const Groups::Group& group : groups_.all) rows = std::max(rows, group.rows);
    inner_rows_.reserve(ep::bytes_of(form.type) * form.inner * groups_.rows());
    if (std::ssize(benches_) < threads) benches_.resize(threads);
    for (Workbench& bench : std::span(benches_).first(threads)) {
      bench.prepared.reserve(rows * prepared_floats(std::max(form.hidden, form.inner)));
      for (auto* each : {&bench.sums, &bench.ups, &bench.bias}) each->reserve(kSumsFloats);
      bench.totals.reserve(totals);
    }
  }

  const Kernels &for_f32_, &for_bf16_;
  Groups groups_;
  Scratch<std::byte> inner_rows_;  // Between the two matrices.
  std::vector<Workbench> benches_;
};

}  // namespace

std::unique_ptr<Experts> cpu_experts() {
  return std::make_unique<CpuExperts>(*kernels_for(TY_EP_F32)[0], *kernels_for(TY_EP_BF16)[0]);
}

std::unique_ptr<Experts> cpu_experts(const Kernels& kernels) {
  return std::make_unique<CpuExperts>(kernels, kernels);
}

}  // namespace tokenyard::moe
