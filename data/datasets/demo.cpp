// The generated set `demo`: the same six shapes, drawn in four styles that a network does not carry over unaided.
#include <algorithm>
#include <cmath>

#include "data/readers/layouts.h"
#include "data/scenario/digest.h"
#include "kernels/base/random.h"

namespace holdfast {
namespace {

constexpr int kTrainImages = 600, kTestImages = 300;
constexpr int kNativeSide = 16;

// The image spans -1..1 on both axes.
struct Point {
  float x, y;
};

struct Colour {
  float channel[3];
};

Colour mix(const Colour& under, const Colour& over, float amount) {
  Colour result{};
  for (int c = 0; c < 3; ++c) result.channel[c] = std::lerp(under.channel[c], over.channel[c], amount);
  return result;
}

// Shapes are signed distances from their edge, negative inside, at a radius of about 1.
float disc(Point p, float radius) { return std::sqrt(p.x * p.x + p.y * p.y) - radius; }
float box(Point p, float width, float height) { return std::max(std::abs(p.x) - width, std::abs(p.y) - height); }

struct Shape {
  std::string_view name;
  float (*distance)(Point);
};

constexpr Shape kShapes[] = {
    {"bar", [](Point p) { return box(p, 1.1f, 0.32f); }},
    {"cross", [](Point p) { return std::min(box(p, 1.1f, 0.27f), box(p, 0.27f, 1.1f)); }},
    {"disc", [](Point p) { return disc(p, 0.9f); }},
    {"dots",
     [](Point p) {
       return disc({p.x, std::abs(p.y) - 0.68f}, 0.42f);
     }},
    {"ring", [](Point p) { return std::abs(disc(p, 0.82f)) - 0.24f; }},
    {"triangle", [](Point p) { return std::max(0.866f * std::abs(p.x) - 0.5f * p.y, p.y) - 0.58f; }},
};

struct Style {
  std::string_view name;
  Colour ground, figure;
  float outline = 0;         // half the line's width; 0 fills the shape
  float ground_stripes = 0;  // how far stripes move the ground towards the figure's colour
  float figure_stripes = 0;  // and the figure towards the ground's
  int specks = 0;
};

constexpr Style kStyles[] = {
    {.name = "blueprint", .ground = {{20, 60, 170}}, .figure = {{235, 245, 255}}, .outline = 0.07f},
    {.name = "daylight", .ground = {{240, 232, 205}}, .figure = {{50, 35, 30}}},
    {.name = "embers", .ground = {{15, 8, 8}}, .figure = {{255, 150, 40}}, .specks = 5},
    {.name = "fabric",
     .ground = {{70, 190, 90}},
     .figure = {{170, 30, 140}},
     .ground_stripes = 0.3f,
     .figure_stripes = 0.15f},
};

Colour jitter(Colour colour, Random& random) {
  for (float& value : colour.channel) value += random.uniform(-20, 20);
  return colour;
}

// A rotation and scaling about a centre.
struct Pose {
  Point centre;
  float radius, cosine, sine;

  static Pose draw(Random& random, float shift, float least_radius, float most_radius, float turn) {
    const float angle = random.uniform(-turn, turn);
    return {{random.uniform(-shift, shift), random.uniform(-shift, shift)},
            random.uniform(least_radius, most_radius),
            std::cos(angle),
            std::sin(angle)};
  }
  Point local(Point p) const {
    const float x = (p.x - centre.x) / radius, y = (p.y - centre.y) / radius;
    return {cosine * x + sine * y, cosine * y - sine * x};
  }
};

class DemoImages : public ImageSource {
 public:
  ImageSize measure(const Sample& /*sample*/) const override { return {kNativeSide, kNativeSide}; }
  bool has_files() const override { return false; }

  // The row alone decides the image: domains and classes may have been renumbered.
  ImageFacts read(const Sample& sample, ImageSize size, int /*bit_depth*/, std::byte* rgb) const override {
    const Style& style = kStyles[sample.row / (kTrainImages + kTestImages)];
    const Shape& shape = kShapes[sample.row % std::size(kShapes)];
    Random random(0, "demo", {sample.row});
    const Colour ground = jitter(style.ground, random), figure = jitter(style.figure, random);
    const Pose pose = Pose::draw(random, 0.14f, 0.52f, 0.68f, 0.35f), weave = Pose::draw(random, 1, 0.07f, 0.1f, 3.2f);
    std::vector<Pose> specks(style.specks);
    for (Pose& speck : specks) speck = Pose::draw(random, 1, 0.06f, 0.1f, 0);

    const float pixel = 2.0f / std::min(size.width, size.height);
    const auto coverage = [&](float distance) { return std::clamp(0.5f - distance / pixel, 0.0f, 1.0f); };
    for (int y = 0; y < size.height; ++y) {
      for (int x = 0; x < size.width; ++x) {
        const Point p{(2 * x + 1.0f) / size.width - 1, (2 * y + 1.0f) / size.height - 1};
        float distance = shape.distance(pose.local(p)) * pose.radius;
        if (style.outline > 0) distance = std::abs(distance) - style.outline;
        for (const Pose& speck : specks) distance = std::min(distance, disc(speck.local(p), 1) * speck.radius);
        const float stripe = 0.5f + 0.5f * std::sin(weave.local(p).x);
        const float amount =
            std::lerp(style.ground_stripes * stripe, 1 - style.figure_stripes * stripe, coverage(distance));
        const float grain = random.uniform(-8, 8);
        for (const float value : mix(ground, figure, amount).channel) {
          *rgb++ = static_cast<std::byte>(std::lround(std::clamp(value + grain, 0.0f, 255.0f)));
        }
      }
    }
    return {image_digest(sample.path())};
  }
};

}  // namespace

Listing list_demo() {
  Listing listing;
  listing.layout = "generated shapes";
  listing.source = std::make_shared<DemoImages>();
  int32_t row = 0;
  for (const Style& style : kStyles) {
    for (int i = 0; i < kTrainImages + kTestImages; ++i, ++row) {
      listing.add({.file = "demo",
                   .domain = listing.domains.add(style.name),
                   .label = listing.classes.add(kShapes[row % std::size(kShapes)].name),
                   .split = i < kTrainImages ? Split::train : Split::test,
                   .row = row});
    }
  }
  return listing;
}

}  // namespace holdfast
