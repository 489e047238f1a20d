// The figures of scores and curves. One that has nothing to show is `false`.

const ACCURACY = {title: 'Accuracy', format: '%', domain: [0, 1]};
const domainStyle = (name) => styled(name, DOMAINS.indexOf(name), PART_COLORS);
const classOf = (group, label) => group.classes[label] ?? `output ${label}`;
const timeAxis = (group) => ({title: 'Domain being learnt', lessons: group.lessons});
const ranged = (row) => row.spread === undefined
  ? {y: row.value, low: row.low, high: row.high}
  : {y: row.value, low: row.value - row.spread, high: row.value + row.spread};
const rowsFor = (group, measure, domain) =>
  group.measures[measure].filter((row) => group.domains[row.domain] === domain);

function moment(group, place) {
  const lesson = Math.ceil(place) - 1, steps = group.measures.steps.find((row) => row.lesson === lesson);
  if (place === lesson + 1) return `after learning ${group.lessons[lesson]}`;
  const step = Math.max(steps.low, Math.round(steps.low - 1 + (place - lesson) * (steps.high + 1 - steps.low)));
  return `learning ${group.lessons[lesson]}, near step ${step.toLocaleString('en')}`;
}

const timePoint = (group, row, series, name, text) =>
  ({series, x: row.at, ...ranged(row), dot: row.dot, tip: () => `${name}: ${text(row)}\n${moment(group, row.at)}`});
const withExtremes = (row) => `${plain(row.value)} (${plain(row.low)} to ${plain(row.high)})`;

// From the start of its own task: after each task, and after each epoch where that was measured.
function accuracyCurve(group, domain) {
  const ends = group.measures.accuracy.filter((row) => row.domain === domain)
    .map((row) => ({...row, at: row.lesson + 1, dot: true}));
  const epochs = group.measures.epochs.filter((row) => row.domain === domain);
  return [...epochs.filter((row) => !ends.some((end) => end.at === row.at)), ...ends]
    .filter((row) => row.at >= group.lesson_of_domain[domain]).sort((a, b) => a.at - b.at);
}

function accuracyMatrix(group) {
  const cells = group.measures.accuracy.map((row) => ({
    x: row.domain, y: row.lesson, share: row.value, text: hundredths(row.value),
    isMarked: group.domains_of_lesson[row.lesson].includes(row.domain),
    tip: `${group.domains[row.domain]}: ${percent(row)}\nafter learning ${group.lessons[row.lesson]}\n` +
         cellMargins(group, row)}));
  return heatMap({title: group.label, cells, meaning: 'Accuracy', x: {title: 'Tested on', names: group.domains},
                  y: {title: 'After learning', names: group.lessons}});
}

function accuracyThroughTraining(group) {
  const points = group.domains.flatMap(
    (name, domain) => accuracyCurve(group, domain).map((row) => timePoint(group, row, domain, name, percent)));
  return points.length > 0 &&
    lineChart({title: group.label, series: group.domains.map(domainStyle), points, x: timeAxis(group), y: ACCURACY});
}

// One chart for each order of domains, since only runs with the same one can share a time axis.
function overlays(title, rowsOf) {
  const order = (group) => JSON.stringify(group.lessons);
  const drawn = GROUPS.filter((group) => group.lessons.length > 1 && rowsOf(group).length > 0);
  const sharing = distinct(drawn.map(order)).map((one) => drawn.filter((group) => order(group) === one));
  return sharing.map((groups) => lineChart({
    title: title(groups[0]), series: groups.map((group) => group.style), x: timeAxis(groups[0]),
    y: {title: 'Accuracy', format: '%', floats: true},
    points: groups.flatMap((group, i) => rowsOf(group).map((row) => timePoint(group, row, i, group.label, percent)))}));
}

// Rows of the domain -1 are of all domains pooled.
function barsByDomain(title, y, text, rowsOf) {
  const groups = GROUPS.filter((group) => rowsOf(group).length > 0);
  const isPooled = groups.some((group) => rowsOf(group).some((row) => row.domain < 0));
  const names = isPooled ? [...DOMAINS, 'pooled'] : DOMAINS;
  const bars = groups.flatMap((group, series) => rowsOf(group).map((row) => {
    const x = row.domain < 0 ? DOMAINS.length : DOMAINS.indexOf(group.domains[row.domain]);
    return {series, x, ...ranged(row), ...row.interval, tip: `${names[x]}: ${text(row, group)}\n${group.label}`};
  }));
  return bars.length > 0 &&
    barChart({title, series: groups.map((group) => group.style), bars, x: {title: 'Domain', names}, y});
}

// A method with no buffer is a level line.
function againstBufferSize(title, measure) {
  const groups = having(measure).filter((group) => group.isFinished);
  const sizeOf = (group) => Number(group.options['buffer-size']), hasBuffer = (group) => !Number.isNaN(sizeOf(group));
  const sizesOf = (some) => distinct(some.filter(hasBuffer).map(sizeOf)).sort((a, b) => a - b);
  const names = distinct(groups.map((group) => group.buffer_series)), sizes = sizesOf(groups);
  if (!names.some((name) => sizesOf(groups.filter((group) => group.buffer_series === name)).length > 1)) return false;
  const points = groups.flatMap((group) => (hasBuffer(group) ? [sizeOf(group)] : sizes).map((x) => ({
    series: names.indexOf(group.buffer_series), x, ...ranged(group.measures[measure][0]), dot: hasBuffer(group),
    tip: () => `${percent(group.measures[measure][0])}\n${group.label}`}))).sort((a, b) => a.x - b.x);
  const everyName = distinct(GROUPS.map((group) => group.buffer_series));
  const series = names.map((name) => styled(name, everyName.indexOf(name), PART_COLORS));
  return lineChart({title, series, points, x: {title: 'Buffer size, in images'},
                    y: {title, format: '%', floats: true}});
}

function loss(group) {
  const used = distinct(group.measures.terms.map((row) => row.term)), terms = used.length > 1 ? used : [];
  const series = [...terms.map((term, i) => styled(group.terms[term], i + 1, PART_COLORS)),
                  {name: 'total', color: INK}];
  const termPoints = (term, i) => {
    const values = new Map(group.measures.terms.filter((row) => row.term === term).map((row) => [row.at, row.value]));
    return group.measures.loss.map((row) => !values.has(row.at) ? {series: i, x: row.at}
      : timePoint(group, {at: row.at, value: values.get(row.at)}, i, series[i].name, ({value}) => plain(value)));
  };
  const points = [...terms.flatMap(termPoints),
                  ...group.measures.loss.map((row) => timePoint(group, row, terms.length, 'total', withExtremes))];
  return lineChart({title: group.label, series, points, hasLegend: terms.length > 0, x: timeAxis(group),
                    y: {title: 'Loss', noisy: true}});
}

function drifts() {
  const rowsOf = (group) => group.measures.drift.filter((row) => row.value > 0), all = GROUPS.flatMap(rowsOf);
  if (all.length === 0) return [];
  const low = Math.floor(Math.log10(largest(all, (row) => -row.value).value));
  const high = Math.floor(Math.log10(largest(all, (row) => row.high).high)) + 1;
  const ticks = Array.from({length: high - low + 1}, (_, i) => 10 ** (low + i));
  return having('drift').map((group) => lineChart({
    title: group.label, series: [{...group.style, dash: undefined}], hasLegend: false, x: timeAxis(group),
    y: {title: 'Drift', log: true, noisy: true, domain: [ticks[0], ticks.at(-1)], ticks, format: '.0e'},
    points: rowsOf(group).map(
      (row) => ({...timePoint(group, row, 0, 'drift', withExtremes), low: Math.max(row.low, ticks[0])}))}));
}

function reliability(domain) {
  const groups = having('bin_accuracy');
  const points = groups.flatMap((group, series) => group.measures.bin_accuracy.flatMap((row, i) => {
    if ((group.domains[row.domain] ?? null) !== domain) return [];
    const confidence = group.measures.bin_confidence[i], pictures = plain(group.measures.bin_pictures[i].value);
    return {series, x: confidence.value, ...ranged(row), dot: true,
            tip: () => `${percent(row)} right, at ${hundredths(confidence.value)}% confidence\n` +
                       `${pictures} pictures\n${group.label}`};
  }));
  const ideal = [0, 1].map((x) => ({series: groups.length, x, y: x}));
  return groups.length > 0 && lineChart({
    title: `Reliability on ${domain ?? 'all domains'}`, points: [...ideal, ...points], y: ACCURACY,
    series: [...groups.map((group) => group.style), {name: 'calibrated', color: '#aab1bc', dash: [4, 3]}],
    x: {title: 'Confidence', format: '%', domain: [0, 1]}});
}

function confusion(group, domain) {
  const rows = rowsFor(group, 'confusion', domain), totals = new Map();
  for (const row of rows) totals.set(row.label, (totals.get(row.label) ?? 0) + row.value);
  const outputs = distinct([...indices(group.classes), ...rows.map((row) => row.predicted)]);
  const cells = rows.map((row) => ({
    x: outputs.indexOf(row.predicted), y: row.label, share: row.value / totals.get(row.label),
    text: (100 * row.value / totals.get(row.label)).toFixed(0),
    tip: `${classOf(group, row.label)} taken for ${classOf(group, row.predicted)}\n` +
         `${plain(row.value)} of ${plain(totals.get(row.label))} pictures`}));
  return rows.length > 0 && heatMap({
    title: `${group.label}, on ${domain}`, cells, meaning: 'Of the class',
    y: {title: 'True class', names: group.classes},
    x: {title: 'Predicted class', names: outputs.map((output) => classOf(group, output))}});
}

function memory(group) {
  const chart = (title, rows, names, placeOf) => barChart({
    title: `${group.label}, by ${title.toLowerCase()}`, stacked: true, x: {title, names}, y: {title: 'Images'},
    series: group.lessons.map((_, lesson) => ({...domainStyle(group.domains[group.domains_of_lesson[lesson][0]]),
                                               name: group.lessons[lesson]})),
    bars: rows.map((row) => ({
      series: row.entry_lesson, x: placeOf(row), y: row.value,
      tip: `${plain(row.value)} from ${group.lessons[row.entry_lesson]}\n${title}: ${names[placeOf(row)]}`}))});
  const byEpoch = group.measures.memory_by_epoch, last = largest(byEpoch, (row) => row.entry_epoch).entry_epoch;
  const epochs = Array.from({length: Math.max(Number(group.options.epochs), last + 1)}, (_, epoch) => String(epoch));
  return [chart('Class', group.measures.memory_by_class, group.classes, (row) => row.label),
          chart('Epoch of entry', byEpoch, byEpoch.some((row) => row.entry_epoch < 0) ? [...epochs, 'end'] : epochs,
                (row) => row.entry_epoch < 0 ? epochs.length : row.entry_epoch)];
}
