#include "core/document/document.hpp"

#include "testing/errors.hpp"

namespace matrix::testing {

TEST(Document, AlignsNumbersRightAndKeepsTextText) {
  Document document;
  document.title("a\x1B*")
      .table({"sizes", {"name", "unused", ">bytes"}, {{"é|<b>", "", "1"}}})
      .table({"empty", {"name"}});
  document.attach().list("why", {"one\ntwo"}, "#1");
  EXPECT_EQ(document.text(), "a?*\n\nsizes\nname   bytes\né|<b>      1\nwhy (#1)\n  one\n  two\n");
  EXPECT_EQ(document.markdown(),
            "### a?\\*\n\n**sizes**\n\n| name | bytes |\n| --- | ---: |\n| é\\|\\<b\\> | 1 |\n\n**why** "
            "(\\#1)\n- one two\n");
}

TEST(Document, ACommandToPasteIsQuotedAndStaysCode) {
  Document document;
  document.next({{{"matrix", "inspect", "a $(b)\n# <c>.whl"}, "why"}});
  EXPECT_EQ(document.markdown(), "**Next:**\n\n    matrix inspect 'a $(b) # <c>.whl'  # why\n");
  EXPECT_THAT(document.html(), Not(HasSubstr("<c>")));
}

TEST(Document, SaysWhatALimitLeftOut) {
  Document content;
  content.limit(9, "elsewhere").lines({"a", "b", "c", "d"});
  EXPECT_EQ(Document().fold("<i>", content).markdown(),
            "<details><summary>&lt;i></summary>\n\n- a\n- b\n\n2 more elsewhere.\n\n</details>\n");
  EXPECT_EQ(joined(first_of({"a", "b", "c"}, 1)), "a, and 2 more");
  EXPECT_EQ(joined(first_of({"a", "b"}, 1)), "a, b");
}

}  // namespace matrix::testing
