#include "emit/lognormal.hpp"

#include <algorithm>
#include <cmath>

namespace motifdeck::extract {

double sigma_of(double gini, double factor) {
    return std::min(factor * solved([](double sigma) { return std::erf(sigma / 2); }, gini, 0, 2), 2.0);
}

double relative_deviation(double gini, double factor) {
    return std::sqrt(std::expm1(std::pow(sigma_of(gini, factor), 2)));
}

double expected_largest(double n, double sigma) {
    // The integral runs from -6 to 7 deviations, which holds the largest of a billion draws.
    constexpr double step = 0.125;
    double sum = 0;
    for (int at = -48; at <= 56; ++at) {
        const double x = at * step;
        sum += std::exp(-x * x / 2) * std::pow(std::erfc(-(x + sigma) / M_SQRT2) / 2, n - 1);
    }
    return n * step * sum / std::sqrt(2 * M_PI);
}

} // namespace motifdeck::extract
