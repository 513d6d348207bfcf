// A smooth height field: a bicubic B-spline, fitted to scattered points.
#pragma once

#include "base/matrix.hpp"
#include "geometry/pose.hpp"

namespace hybridcc::geometry {

// Node (i, j) is at x = (j − (cols − 1) / 2) · step, y = bottom + i · step.
struct Lattice {
  int rows, cols;
  float bottom, step;

  float column(float x) const { return x / step + (cols - 1) / 2.0f; }
  float row(float y) const { return (y - bottom) / step; }
  // Whether all 16 nodes that shape the surface at p exist.
  bool covers(Vec p) const {
    return column(p.x) >= 1 && column(p.x) < cols - 2 && row(p.y) >= 1 && row(p.y) < rows - 2;
  }
  int nearest(Vec p) const { return int(row(p.y) + 0.5f) * cols + int(column(p.x) + 0.5f); }
  Vec place(int node) const {
    return {(node % cols - (cols - 1) / 2.0f) * step, bottom + node / cols * step, 0};
  }
  int size() const { return rows * cols; }
};

struct Weighted {
  Vec point;
  float weight;
};

struct Spline {
  struct Value {
    float height, slope_x, slope_y;
  };

  // The lattice must cover p.
  Value at(Vec p) const;
  // The height at every node.
  std::vector<float> heights() const;

  // The surface that minimises the weighted squared misses, plus `stiffness` times the bending
  // energy of its difference from this one. So it follows this one's shape across holes.
  Spline bent_to(const std::vector<Weighted>&, float stiffness) const;

  Lattice lattice;
  std::vector<float> nodes;
};

}  // namespace hybridcc::geometry
