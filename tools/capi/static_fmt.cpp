// What a minimal build would take from libfmt.so, of which distributions ship no static form. FMT_HEADER_ONLY would do
// the same, but compiles this again for every source file, at 2.6 s each.
#include <fmt/format-inl.h>

#include <locale>

namespace fmt {

using namespace detail;  // locale_ref left it in version 12
template std::locale locale_ref::get<std::locale>() const;

namespace detail {

template dragonbox::decimal_fp<float> dragonbox::to_decimal(float) noexcept;
template dragonbox::decimal_fp<double> dragonbox::to_decimal(double) noexcept;
template thousands_sep_result<char> thousands_sep_impl(locale_ref);
template char decimal_point_impl(locale_ref);
#if FMT_VERSION / 10000 == 10
template void vformat_to(buffer<char>&, string_view, vformat_args<>::type, locale_ref);
#endif

}  // namespace detail
}  // namespace fmt
