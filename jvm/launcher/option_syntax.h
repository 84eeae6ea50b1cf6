// The two ways in which the JDK splits text into options, and their reverses.
#pragma once

#include <list>
#include <optional>
#include <string>
#include <string_view>

namespace cheri_jni::launcher {

using Words = std::list<std::string>;

struct ArgumentFile {
  Words words;
  Words lost;  // The JDK drops the text that a comment follows with no space between.
};

// As `java` reads an @file.
ArgumentFile split_argument_file(std::string_view contents);
std::string join_argument_file(const Words& words);

// As `java` and HotSpot read their environment variables and a -XX:VMOptionsFile. Nothing if a quote is left open,
// which both refuse.
std::optional<Words> split_variable(std::string_view value);
std::string join_variable(const Words& words);

}  // namespace cheri_jni::launcher
