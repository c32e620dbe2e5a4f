#!/usr/bin/env bash
# An invented search, from the blinded fit to the HEPData submission. Usage: bash analysis.sh [FOLDER]
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:-results}" && cd "${1:-results}"
background=$here/../pipeline/BkgOnly.json
signals=$here/../pipeline/patchset.json
style=(--settings "$here/settings.yaml")
gvm=("${style[@]}" --epsilon bkg_theory=0.4 --epsilon 'JET_*=0.1')
benchmark=("$background" --patchset "$signals" --patch-name signal_500_0)

echo "1. Blind: fit the control region, predict the signal region, and find the expected reach."
pyhf-gvm yields "$background" "${gvm[@]}" --mask SR --format text --plot predicted.png
pyhf-gvm grid "$background" "$signals" "${gvm[@]}" --asimov 0 --asimov-fit CR -o expected.json --plot expected.png

echo "2. Unblinded: the signal region for any model, and one signal in detail."
pyhf-gvm yields "$background" "${gvm[@]}" -o yields.json --plot yields.png
pyhf-gvm regions "$background" "${gvm[@]}" --region SR --region 'SR[*]' --format text
pyhf-gvm limit "${benchmark[@]}" "${gvm[@]}" --format text --plot limit.png
pyhf-gvm scan "${benchmark[@]}" "${style[@]}" --source bkg_theory --target limit -o scan.json --plot scan.png
pyhf-gvm report "${benchmark[@]}" "${gvm[@]}" -o report.html

echo "3. Every signal, with and without errors on errors."
pyhf-gvm grid "$background" "$signals" "${style[@]}" --limits -o quoted.json
pyhf-gvm grid "$background" "$signals" "${gvm[@]}" --limits -o limits.json
pyhf-gvm show limits.json --reference quoted.json "${style[@]}" -o /dev/null --plot exclusion.png
pyhf-gvm hepdata limits.json yields.json "${style[@]}" -o hepdata.zip
