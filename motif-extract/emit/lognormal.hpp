// The log-normal distribution, which stands for the spread of compute times.
#pragma once

namespace motifdeck::extract {

// Where a rising function reaches `wanted`, or the nearer end.
template <typename Rising>
double solved(Rising &&rising, double wanted, double low, double high) {
    for (int round = 0; round < 20; ++round) {
        (rising((low + high) / 2) < wanted ? low : high) = (low + high) / 2;
    }
    return low;
}

// The sigma of the distribution with this Gini coefficient, times `factor`. Beyond 2, a few draws hold nearly
// all the time.
double sigma_of(double gini, double factor);
// That distribution's deviation over its mean.
double relative_deviation(double gini, double factor);
// The expected largest of n log-normal draws with a mean of 1: the integral of n * pdf(x) * cdf(x + sigma)^(n - 1).
double expected_largest(double n, double sigma);

} // namespace motifdeck::extract
