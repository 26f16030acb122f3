"""Definitions, their signatures and doc comments, and the lines that use a name, in each language."""

import json
import os
import re
from random import Random

import pytest

from kernel import Unreadable
from kernel_notes.source.languages import Languages
from kernel_notes.source.syntax.extract import read_facts
from kernel_notes.source.syntax.symbols import describe, lines_using

LANGUAGES = Languages()
# Each sample has a `charge` with a doc comment and a signature of two lines. Lines that use it end in `use`.
SAMPLES = {
    "a.py": (
        '''LIMIT = 5
class Till:
    rate: int
    def __init__(self):
        self.total = local = 0
    @logged
    def charge(self,  # use
               card) -> int:
        """Takes the money.

        Twice if need be."""
        self.total = 1
        # charge
        return "charge", f"{charge}"  # use
if LIMIT:
    FLAG = 1
def pay(till: "charge"): ...  # use
''',
        "variable LIMIT, class Till, field Till.rate, method Till.__init__, field Till.total, method Till.charge, "
        "variable FLAG, function pay",
        "@logged def charge(self, card) -> int",
    ),
    "a.js": (
        """const fs = require('fs'), LIMIT = 5
function Till() { const local = 1; this.total = 0 }
/** Takes the money.
 *
 * Twice if need be. */
Till.prototype.charge = function charge(card, // use
  tip) { return 'charge' + /charge/ }
const api = { open() {}, close: () => `${charge}`, port: 80 } // use
exports.pay = async () => <b>charge</b>
class Card { #pin = 1; check = () => {} }
""",
        "constant LIMIT, function Till, field Till.total, method Till.charge, constant api, method api.open, "
        "method api.close, field api.port, function pay, class Card, field Card.#pin, method Card.check",
        "Till.prototype.charge = function charge(card, tip)",
    ),
    "a.ts": (
        """interface Card { pin: number; check(): void }
enum Coin { Cent, Euro = 100 }
type Sum = number
namespace Shop { export const LIMIT = 5 }
export abstract class Till {
  constructor(private total: Sum, other: Sum) {}
  /**
   * Takes the money.
   *
   * Twice if need be.
   */
  @logged
  charge(card: Card, // use
    tip: Sum): Sum { return 'charge' }
}
""",
        "interface Card, field Card.pin, method Card.check, enum Coin, constant Coin.Cent, constant Coin.Euro, "
        "type Sum, namespace Shop, constant Shop.LIMIT, class Till, method Till.constructor, field Till.total, "
        "method Till.charge",
        "charge(card: Card, tip: Sum): Sum",
    ),
    "a.go": (
        """package a
const Limit, Floor = 5, 1
type Till[T any] struct { total int }
type Card interface { Check() }
// Takes the money.
//
// Twice if need be.
func (t *Till[T]) charge(card Card, // use
	tip int) error { var local = "charge"; return `charge` }
""",
        "constant Limit, constant Floor, struct Till, field Till.total, interface Card, method Card.Check, "
        "method Till.charge",
        "func (t *Till[T]) charge(card Card, tip int) error",
    ),
    "a.rs": (
        """const LIMIT: u8 = 5;
struct Till<T> { total: T }
enum Coin { Cent }
trait Pay { fn pay(&self); }
macro_rules! twice { () => { charge() } } // use
impl<'a, T> Pay for &'a mut Till<T> {
    /// Takes the money.
    ///
    /// Twice if need be.
    #[inline]
    pub fn charge(&self, // use
        card: u8) -> u8 {
        println!("charge {{charge}}");
        println!("{charge}") // use
    }
}
""",
        "constant LIMIT, struct Till, field Till.total, enum Coin, constant Coin.Cent, trait Pay, method Pay.pay, "
        "macro twice, method Till.charge",
        "pub fn charge(&self, card: u8) -> u8",
    ),
    "A.java": (
        """class Till {
  int total, count;
  enum Coin { CENT }
  record Card(int pin) {}
  Till() {}
  /** Takes the money.
   *
   * Twice if need be. */
  public int charge(Card card, // use
      int tip) throws Declined { String local = "charge"; }
}
""",
        "class Till, field Till.total, field Till.count, enum Till.Coin, constant Till.Coin.CENT, class Till.Card, "
        "field Till.Card.pin, method Till.Till, method Till.charge",
        "public int charge(Card card, int tip) throws Declined",
    ),
    "a.c": (
        """#define TWICE(a) charge(a) // use
#define NAME "charge"
typedef struct till { int total; void (*ring)(void); LIST_ENTRY(till) next; } till;
enum coin { CENT };
static char *names[] = { "charge" };
int pay(void);
/* Takes the money.
 *
 * Twice if need be. */
API static int *
charge(till *t, // use
    int tip)
{
	int local;
	LIST_FOREACH(t, all, next)
		pay();
}
""",
        "macro TWICE, macro NAME, type till, struct till, field till.total, field till.ring, field till.next, "
        "enum coin, constant coin.CENT, variable names, declaration pay, function charge",
        "static int * charge(till *t, int tip)",
    ),
    "a.cpp": (
        """namespace shop {
struct SHOP_API Card { int pin; };
class Till { ~Till(); int total GUARDED_BY(lock); bool operator==(Till) { return "charge"; } };
using Sum = int;
// Takes the money.
//
// Twice if need be.
template <class T> const T& Till<T>::charge(Card card, // use
    Sum tip) const { Card local(1); }
}
""",
        "namespace shop, struct shop.Card, field shop.Card.pin, class shop.Till, declaration shop.Till.~Till, "
        "field shop.Till.total, method shop.Till.operator==, type shop.Sum, method shop.Till.charge",
        "template <class T> const T& Till<T>::charge(Card card, Sum tip) const",
    ),
    "A.cs": (
        """namespace Shop;
record Card(int Pin);
class Till {
  public int Total { get; set; }
  public static Till operator +(Till a, Till b) => $"{charge}"; // use
  /// <summary>
  /// Takes the money.
  ///
  /// Twice if need be.
  /// </summary>
  public int charge(Card card, // use
      int tip) => "charge";
}
""",
        "namespace Shop, class Shop.Card, field Shop.Card.Pin, class Shop.Till, field Shop.Till.Total, "
        "method Shop.Till.operator +, method Shop.Till.charge",
        "public int charge(Card card, int tip)",
    ),
    "a.rb": (
        """module Shop
  LIMIT = 5
  class Desk::Till
    # Takes the money.
    #
    # Twice if need be.
    def charge(card, # use
               tip: 0)
      # charge
      charge?("charge")
      "#{charge}" # use
    end
    attr_reader :total
    alias_method :pay, :charge # use
    def self.empty? = true
  end
end
""",
        "module Shop, constant Shop.LIMIT, class Shop.Desk.Till, method Shop.Desk.Till.charge, "
        "field Shop.Desk.Till.total, method Shop.Desk.Till.pay, method Shop.Desk.Till.empty?",
        "def charge(card, tip: 0)",
    ),
    "a.php": (
        """<p>charge</p><?php
define('LIMIT', 5);
enum Coin { case Cent; }
class Till {
  private int $total;
  function __construct(private Card $card) { $local = "{$this->charge}"; } // use
  /** Takes the money.
   *
   * Twice if need be. */
  public function charge(Card $card, // use
      int $tip): int { return 'charge'; }
}
""",
        "constant LIMIT, enum Coin, constant Coin.Cent, class Till, field Till.total, method Till.__construct, "
        "field Till.card, method Till.charge",
        "public function charge(Card $card, int $tip): int",
    ),
    "a.kt": (
        """val label = "a $charge" // use
interface Card
class Till(val total: Int, other: Int) {
  companion object { const val LIMIT = 5 }\t
  /** Takes the money.
   *
   * Twice if need be. */
  fun charge(card: Card, // use
      tip: Int): Int { val local = "charge" }
}
""",
        "variable label, interface Card, class Till, field Till.total, object Till.Companion, "
        "field Till.Companion.LIMIT, method Till.charge",
        "fun charge(card: Card, tip: Int): Int",
    ),
    "a.swift": (
        """enum Coin { case cent, euro }
protocol Card { func check() -> Bool }
struct Till {
  var total: String { "\\(charge)" } // use
  init() { let local = done(()) }
}
extension Till {
  /// Takes the money.
  ///
  /// Twice if need be.
  func charge(card: Card, // use
      tip: Int) throws -> Int { "charge" }
}
""",
        "enum Coin, constant Coin.cent, constant Coin.euro, protocol Card, method Card.check, struct Till, "
        "field Till.total, method Till.init, method Till.charge",
        "func charge(card: Card, tip: Int) throws -> Int",
    ),
    "a.vue": (
        """<template><a title="charge">charge</a>
  <b @click="charge(1)" /> use
  <i>{{ 'charge' }}</i>
  {{ charge }} use
</template>
<!-- <script>function gone() {}</script> -->
<script setup lang="ts" generic="T extends Set<string>">
// Takes the money.
//
// Twice if need be.
const charge = (card: T, // use
  tip: number) => 1
</script>
""",
        "function charge",
        "const charge = (card: T, tip: number) =>",
    ),
}


@pytest.mark.parametrize("path", SAMPLES)
def test_definitions_have_their_kind_owner_and_line(path):
    source, expected, _ = SAMPLES[path]
    facts, symbols = read_facts(LANGUAGES[path], source)
    assert (", ".join(f"{each.kind} {each.full_name}" for each in symbols), facts.problem) == (expected, "")
    lines = source.split("\n")
    assert all(each.start <= each.line <= each.end for each in symbols)
    assert [each for each in symbols if each.name.lower() not in lines[each.line - 1].lower()] == []


@pytest.mark.parametrize("path", SAMPLES)
def test_a_definition_has_its_whole_signature_and_doc_comment(path):
    source, _, signature = SAMPLES[path]
    (found,) = [each for each in describe(LANGUAGES[path], source) if each.symbol.name == "charge"]
    assert (found.signature, found.doc) == (signature, "Takes the money.\n\nTwice if need be.")


@pytest.mark.parametrize("path", SAMPLES)
def test_a_name_is_used_in_code_and_interpolations_but_not_in_comments_or_strings(path):
    source = SAMPLES[path][0]
    expected = [number for number, line in enumerate(source.split("\n"), 1) if line.endswith(" use")]
    assert lines_using(LANGUAGES[path], source, "charge") == expected


@pytest.mark.parametrize(
    ("path", "source", "name", "lines"),
    [
        ("a.rb", "a.empty\na.empty?\n'empty?'", "empty?", [2]),
        ("a.rb", "a.total = 1\na.total == 1\ndef total=(b) end", "total=", [1, 3]),
        ("a.rb", "x\n$x\n@x", "$x", [2]),
        ("a.php", "<?php x();\n$x;\n$xy;\n\"a $x\";\n'$x';", "$x", [2, 4]),
        ("a.js", "a$\n$a\na\nthis.#a", "a", [3]),
        ("a.py", "größe = 1\ngröße_2 = 2\n'é'; größe", "größe", [1, 3]),
        ("a.cpp", "class API A {};\nint API_2;", "API", [1]),
        ("a.svelte", "<p>Chart</p>\n<Chart />\n{#if Chart}{/if}", "Chart", [2, 3]),
        ("a.py", "a", "", []),
    ],
)
def test_a_name_is_matched_whole_whatever_its_characters(path, source, name, lines):
    assert lines_using(LANGUAGES[path], source, name) == lines


def test_a_comment_belongs_to_the_definition_that_it_is_beside():
    source = "// About nothing.\n\nstruct a { int b; /* The b. */\n  int c;\n  // The d.\n  int d;\n};"
    docs = {each.symbol.name: each.doc for each in describe(LANGUAGES["a.c"], source)}
    assert docs == {"a": "", "b": "The b.", "c": "", "d": "The d."}


@pytest.mark.parametrize("indent", [None, 1])
def test_a_notebooks_definitions_are_on_the_lines_of_the_file(indent):
    cells = [
        {"cell_type": "markdown", "source": ["def pay():\n"]},
        {"cell_type": "code", "outputs": [{"text": ["def pay():\n"]}], "source": ["def pay():\n", "    !ls"]},
        {"cell_type": "code", "source": "%matplotlib inline\npay()\n"},
    ]
    source, language = json.dumps({"cells": cells}, indent=indent), LANGUAGES["a.ipynb"]
    facts, (pay,) = read_facts(language, source)
    rows = [number for number, line in enumerate(source.split("\n"), 1) if "pay()" in line]
    assert (facts.problem, pay.line) == ("", rows[-2:][0])
    assert lines_using(language, source, "pay") == rows[-2:]
    assert [each.symbol for each in describe(language, source)] == [pay]


@pytest.mark.parametrize(
    ("path", "source", "words"),
    [
        ("a.js", "function a() {" * 200 + "}" * 200, "nested over 100 deep"),
        ("a.ipynb", '{"cells": [', "not valid JSON"),
        ("a.ipynb", '{"cells": [], "metadata": {"kernelspec": {"language": "R"}}}', "in R"),
    ],
    ids=["nested", "broken", "other language"],
)
def test_a_file_that_cannot_be_read_says_why(path, source, words):
    assert words in read_facts(LANGUAGES[path], source)[0].problem
    with pytest.raises(Unreadable, match=words):
        describe(LANGUAGES[path], source)


@pytest.mark.parametrize("path", SAMPLES)
def test_a_damaged_file_gives_only_lines_that_it_has(path):
    random, language = Random(path), LANGUAGES[path]
    for _ in range(int(os.environ.get("FUZZ_SCALE", "1")) * 5):
        words = re.findall(r"\w+|\W", SAMPLES[path][0])
        for _ in range(random.randrange(1, 20)):
            words[random.randrange(len(words))] = random.choice([*words, "", "é"])
        source = "".join(words[: random.randrange(len(words))])
        facts, symbols = read_facts(language, source)
        lines = [*(each.end for each in symbols), *(each.line for each in facts.imports)]
        assert max([0, *lines, *lines_using(language, source, "charge")]) <= source.count("\n") + 1, source
        assert [each.symbol for each in describe(language, source)] == symbols


@pytest.mark.parametrize("path", SAMPLES)
def test_spaces_at_the_ends_of_lines_change_nothing(path):
    source = "#include <a.h>\n#define EMPTY\n" * path.endswith((".c", ".cpp")) + SAMPLES[path][0]
    clean, spaced = (read_facts(LANGUAGES[path], each) for each in (source, source.replace("\n", " \t\n")))
    assert spaced == clean
