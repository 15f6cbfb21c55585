#!/usr/bin/env bash
# Repeats the run in results/: reference_run.sh OUTPUT_DIRECTORY [PARTS] [LOGS] [MORE OPTIONS OF bench]
# SENNBENCH_DATA holds the logs. Each part of each log can be run and committed alone, and resumes if it is stopped.
# Run it on an idle machine, since the records hold timings.
set -euo pipefail
output_directory=${1:-runs}
parts=${2:-networks rivals attributes questions planted}
logs=${3:-helpdesk bpi12wc bpi13in sepsis road-traffic bpi12 bpi17o_untimed}
options=(--out "$output_directory" "${@:4}")
ours=senn-plus,rules,boosted

is_timed_paper_log() { [[ $1 =~ ^(helpdesk|bpi12wc|bpi13in)$ ]]; }

# One profile for both next-activity parts, so that their records share the log's plain name.
run_paper_profile() { bench "$2" --datasets "$1" --profile paper "${@:3}" "${options[@]}"; }

# Tables 1-4. A speed ratio needs Anchors and the methods that it is compared with in one command.
run_networks() {
  if is_timed_paper_log "$1"; then
    run_paper_profile "$1" compare --method anchors,precedent,senn,senn-small-xi,senn-by-loss,senn-small-xi-by-loss --model tax
  elif [[ $1 == bpi17o_untimed ]]; then # it counts toward no verdict, so the standard profile is enough
    bench compare --log "$SENNBENCH_DATA/$1.csv.gz" --method anchors "${options[@]}"
  fi
}

run_rivals() {
  is_timed_paper_log "$1" || return 0
  run_paper_profile "$1" run --models "$ours" --seeds 3
  run_paper_profile "$1" run --models senn-ste
  run_paper_profile "$1" compare --method anchors,shap,lime,precedent --model rules,senn-plus --instances 100 --seeds 3
  run_paper_profile "$1" compare --method anchors-matched,greedy,sis --model senn-plus
}

run_attributes() {
  is_timed_paper_log "$1" || return 0
  bench run --datasets "$1" --models "$ours" --attribute known "${options[@]}"
}

run_questions() {
  local questions=() question
  case $1 in
    helpdesk) questions=(remaining-time late:46d) ;; # each deadline marks the slowest quarter of the cases
    bpi12wc) questions=(remaining-time) ;;
    bpi13in) questions=(remaining-time late:12d) ;;
    sepsis) questions=("reaches:Admission IC") ;;
    road-traffic) questions=("reaches:Send for Credit Collection") ;;
    bpi12) questions=(reaches:A_DECLINED) ;;
  esac
  for question in "${questions[@]}"; do
    bench run --datasets "$1" --predict "$question" --models "$ours" --attribute known --test-cases 40 "${options[@]}"
  done
}

for part in $parts; do
  [[ $part == planted || $(type -t "run_$part") == function ]] || { echo "unknown part: $part" >&2; exit 2; }
done
for log in $logs; do
  for part in $parts; do
    [[ $part == planted ]] || "run_$part" "$log"
  done
done
if [[ " $parts " == *" planted "* ]]; then
  bench run --datasets planted --timeout 60 "${options[@]}"
  bench compare --datasets planted --method anchors --model oracle --instances 6 --timeout 60 "${options[@]}"
  bench compare --datasets planted --method anchors --model tax --instances 2 --timeout 60 "${options[@]}"
  bench run --datasets planted --models senn-small-xi "${options[@]}"
fi
