# Reads a systemd unit and its drop-ins, and prints the words of its ExecStart, one to a line, with
# the variables filled in. It prints nothing and exits with 3 if there are several.

function split_words(text, words,    count, at, character, quote, word, has_word) {
  for (at = 1; at <= length(text) + 1; at++) {
    character = substr(text, at, 1)
    if (character == "" || (quote == "" && character ~ /[ \t]/)) {
      if (has_word) words[++count] = word
      word = has_word = ""
    } else {
      has_word = 1
      if (character == "\\") word = word substr(text, ++at, 1)
      else if (character == quote) quote = ""
      else if (quote == "" && character ~ /["']/) quote = character
      else word = word character
    }
  }
  return count
}

function assign(text,    at) {
  at = index(text, "=")
  variables[substr(text, 1, at - 1)] = substr(text, at + 1)
}

function is_unfinished(line,    quote) {
  quote = substr(line, index(line, "=") + 1, 1)
  return line ~ /\\$/ || (quote ~ /["']/ && gsub(quote, quote, line) == 1)
}

function read_variables(path,    line, more, at, value) {
  sub(/^-/, "", path)
  while ((getline line <path) > 0) {
    if (line !~ /^[ \t]*[A-Za-z_][A-Za-z0-9_]*=/) continue
    while (is_unfinished(line) && (getline more <path) > 0) {
      sub(/\\$/, "", line)
      line = line " " more
    }
    gsub(/^[ \t]+|[ \t\r]+$/, "", line)
    at = index(line, "=")
    value = substr(line, at + 1)
    if (value ~ /^(".*"|'.*')$/) value = substr(value, 2, length(value) - 2)
    variables[substr(line, 1, at - 1)] = value
  }
  close(path)
}

function print_filled(word,    parts, count, at, filled) {
  if (word ~ /^\$[A-Za-z_][A-Za-z0-9_]*$/) {
    count = split_words(variables[substr(word, 2)], parts)
    for (at = 1; at <= count; at++) print parts[at]
    return
  }
  while (match(word, /\$[{][A-Za-z0-9_]*[}]/)) {
    filled = filled substr(word, 1, RSTART - 1) variables[substr(word, RSTART + 2, RLENGTH - 3)]
    word = substr(word, RSTART + RLENGTH)
  }
  print filled word
}

/^[ \t]*[#;]/ { next }
{ $0 = begun $0; begun = "" }
sub(/\\$/, " ") { begun = $0; next }
{
  gsub(/^[ \t]+|[ \t\r]+$/, "")
  key = value = $0
  sub(/[ \t]*=.*/, "", key)
  sub(/^[^=]*=[ \t]*/, "", value)
}
/^\[/ { section = $0 }
section != "[Service]" { next }
# An empty value clears what came before.
key == "ExecStart" { commands = value == "" ? 0 : commands + 1; command = value }
key == "Environment" { assignments = value == "" ? "" : assignments " " value }
key == "EnvironmentFile" { if (value == "") file_count = 0; else files[++file_count] = value }

END {
  if (commands > 1) exit 3
  total = split_words(assignments, pairs)
  for (next_one = 1; next_one <= total; next_one++) assign(pairs[next_one])
  for (next_one = 1; next_one <= file_count; next_one++) read_variables(files[next_one])
  sub(/^[-:+!]+/, "", command)
  total = split_words(command, command_words)
  for (next_one = 1; next_one <= total; next_one++) print_filled(command_words[next_one])
}
