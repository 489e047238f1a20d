// The data that the program wrote into the page, and the answer that the page opens with.

// Colours that stay apart in colour-blindness: Okabe and Ito's for runs, and Paul Tol's muted ones for the rest.
const RUN_COLORS = ['#0072b2', '#d55e00', '#009e73', '#cc79a7', '#e69f00', '#56b4e9', '#333333', '#999999'];
const PART_COLORS = ['#332288', '#44aa99', '#cc6677', '#999933', '#88ccee', '#882255', '#ddcc77', '#117733', '#aa4499'];

// Once the colours run out they come again, paler and dashed.
function styled(name, index, colors) {
  const round = Math.floor(index / colors.length) % 3;
  const color = vegaModules['vega-scale'].interpolateColors([colors[index % colors.length], 'white'])(0.3 * round);
  return {name, color, dash: [[1, 0], [6, 3], [2, 2]][round]};
}

// A saved SVG is XML, which cannot hold control characters.
const printable = (_, value) => typeof value === 'string' ? value.replace(/[\0-\x1f\ufffe\uffff]/g, '\ufffd') : value;
const DATA = JSON.parse(document.getElementById('data').textContent, printable);

// A group is the runs that differ only in seed. Each of its measures becomes a list of rows, with the keys as fields.
const GROUPS = DATA.groups.map((group, index) => ({
  ...group,
  style: styled(group.label, index, RUN_COLORS),
  isFinished: group.lessons_learnt === group.lessons.length,
  measures: Object.fromEntries(Object.entries(group.measures).map(([name, {columns, rows}]) => [
    name, rows.map((row) => Object.fromEntries(row.map((value, i) => [columns[i], value])))])),
}));

const distinct = (list) => [...new Set(list)];
const DOMAINS = distinct(GROUPS.flatMap((group) => group.domains));
const having = (measure) => GROUPS.filter((group) => group.measures[measure].length > 0);
const largest = (list, size) => list.reduce((best, item) => size(item) > size(best) ? item : best, list[0]);
const accuracyOf = (group, lesson, domain) =>
  group.measures.accuracy.find((row) => row.lesson === lesson && row.domain === domain);

const hundredths = (value) => (100 * value).toFixed(1).replace('-', '\u2212');
const plain = (value) => String(Number(value.toPrecision(4)));
const withSpread = (row, format) =>
  format(row.value) + (row.spread === undefined ? '' : ` ± ${format(row.spread)}`);
const percent = (row) => row ? `${withSpread(row, hundredths)}%` : '–';
const inPoints = (row) => `${withSpread(row, hundredths)} points`;
const change = (row) => `${row.value > 0 ? '+' : ''}${inPoints(row)}`;
const between = (interval) => interval ? `${hundredths(interval.low)} to ${hundredths(interval.high)}` : '–';
const counted = (count, what) => `${count.toLocaleString('en')} ${what}${count === 1 ? '' : 's'}`;
const margins = (interval, count) => `95% interval ${between(interval)}, on ${counted(count, 'test image')}`;
const cellMargins = (group, {lesson, domain}) =>
  group.intervals[lesson][domain] ? margins(group.intervals[lesson][domain], group.test_counts[domain]) : '';
const duration = (seconds) => seconds < 120 ? `${seconds.toFixed(0)} s`
  : seconds < 7200 ? `${(seconds / 60).toFixed(0)} min` : `${(seconds / 3600).toFixed(1)} h`;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A row for each group. A column is [heading, cell(group), class].
function groupTable(columns) {
  const rows = GROUPS.map((group) => element('tr', {},
    element('td', {}, element('span', {className: 'swatch', style: `background: ${group.style.color}`}), group.label),
    ...columns.map(([heading, cell, className = '']) => {
      const made = element('td', {className}, cell(group));
      made.dataset.heading = heading;
      return made;
    })));
  const headings = [['Run'], ...columns].map(([heading, , className = '']) => element('th', {className}, heading));
  const body = element('tbody', {}, element('tr', {}, ...headings), ...rows);
  return element('div', {className: 'card'}, element('table', {}, body));
}

// The domain that has lost most since its peak, and the task in which it fell furthest.
function worstLoss(group) {
  const domain = largest(group.measures.lost, (row) => row.value)?.domain;
  if (domain === undefined) return '–';
  const highest = (measure, first) =>
    largest(group.measures[measure].filter((row) => row.domain === domain && row.lesson >= first), (row) => row.value);
  const peak = highest('accuracy', group.lesson_of_domain[domain]), fall = highest('fall', peak.lesson + 1);
  const now = accuracyOf(group, group.lessons_learnt - 1, domain);
  if (peak.value === now.value) return 'nothing';
  const when = fall?.value > 0 ? `, most of all while learning ${group.lessons[fall.lesson]}` : '';
  return `${group.domains[domain]} fell from ${hundredths(peak.value)}% to ${hundredths(now.value)}%${when}`;
}

function standing(group, verb) {
  const count = group.lesson_of_domain.filter((lesson) => lesson < group.lessons_learnt).length;
  return `${group.label} ${verb} ${percent(group.measures.last_accuracy[0])} accuracy over ` +
         `${counted(count, 'domain')} (${margins(group.last_interval, group.test_pictures)}).`;
}

function answer() {
  const scored = having('last_accuracy'), finished = scored.filter((group) => group.isFinished);
  const contenders = DATA.contenders.map((index) => GROUPS[index]);
  const testSet = (group) => JSON.stringify(group.domains.map((name, i) => [name, group.test_counts[i]]).sort());
  if (GROUPS.every((group) => group.lessons_learnt === 0)) return 'No domain has been learnt to its end yet.';
  if (scored.length === 0) return 'There is no final accuracy, since some domains could not be scored.';
  if (finished.length === 0) return scored.length === 1 ? standing(scored[0], 'stands at') : 'No run has finished yet.';
  if (finished.length === 1) return standing(finished[0], 'ends at');
  if (distinct(finished.map(testSet)).length > 1) {
    return 'These runs were tested on different images, so their scores are not directly comparable.';
  }
  if (contenders.length === 1) {
    const hasLoneSeed = finished.some((group) => group.runs.length === 1);
    return standing(contenders[0], 'ends highest, at') +
           (hasLoneSeed ? ' A run with one seed says nothing of how much seeds differ.' : '');
  }
  const scores = contenders.map((group) => group.measures.last_accuracy[0].value);
  const who = contenders.length > 4 ? `${contenders.length} of them` : contenders.map((group) => group.label).join('; ');
  return `No run is clearly ahead. These end at ${hundredths(Math.min(...scores))}% to ` +
         `${hundredths(Math.max(...scores))}% accuracy, and their order is within the noise: ${who}.`;
}

const score = (name, format) => (group) => group.measures[name]?.map(format)[0] ?? '–';
const footnote = (...sentences) => element('p', {className: 'footnote'}, sentences.filter(Boolean).join(' '));

function summary() {
  const hasSeeds = GROUPS.some((group) => group.runs.length > 1);
  const hasTasks = GROUPS.some((group) => group.measures.last_task_accuracy);
  const notes = GROUPS.flatMap((group) => group.notes.map(
    (note) => element('li', {}, GROUPS.length > 1 ? `${group.label}: ${note}` : note)));
  return [
    element('p', {className: 'answer'}, answer()),
    groupTable([
      ...hasSeeds ? [['Seeds', (group) => group.runs.length, 'number']] : [],
      ['Final accuracy', score('last_accuracy', percent), 'number'],
      ['95% interval', (group) => between(group.last_interval), 'number'],
      ...hasTasks ? [['With the task known', score('last_task_accuracy', percent), 'number']] : [],
      ['Test images', (group) => group.test_pictures.toLocaleString('en'), 'number'],
      ['Average forgetting', score('average_forgetting', inPoints), 'number'],
      ['Most forgotten', worstLoss],
    ]),
    element('ul', {className: 'notes'}, ...notes),
    footnote("Average forgetting is the mean drop from each earlier domain's peak.",
             hasTasks && 'With --tasks, a domain here is a task: some classes, scored from when they are learnt.',
             hasSeeds && 'Seeds appear as mean ± standard deviation, and an interval covers their spread too.',
             having('epochs').length === 0 && 'Train with --analyze to see drift, calibration and attention too.',
             DATA.pictures.length > 0 ? `This page holds ${counted(DATA.pictures.length, 'test image')}.`
               : SHOWN.length > 0 && 'This page holds no images; holdfast report --pictures adds some.'),
  ];
}

function scoreTables() {
  const finalScore = (name) => (group) => {
    const row = accuracyOf(group, group.lessons_learnt - 1, group.domains.indexOf(name));
    if (!row) return '–';
    return element('span', {}, percent(row), element('small', {}, between(group.intervals[row.lesson][row.domain])),
                   element('small', {}, counted(group.test_counts[row.domain], 'picture')));
  };
  return [
    element('p', {}, 'Final accuracy on each domain, with its 95% interval and its test images.'),
    groupTable(DOMAINS.map((name) => [name, finalScore(name), 'number'])),
    groupTable([
      ['Average incremental accuracy', score('average_incremental_accuracy', percent), 'number'],
      ['Forward transfer', score('forward_transfer', change), 'number'],
      ['Backward transfer', score('bwt', change), 'number'],
      ["Relative forgetting (CLUE's)", score('forgetting', percent), 'number'],
      ['Parameters', (group) => group.parameters.toLocaleString('en'), 'number'],
      ['Time', score('seconds', (row) => duration(row.value)), 'number'],
    ]),
    footnote('Average incremental accuracy is the mean of the accuracies after each task, on what was learnt by then.',
             'Forward transfer is how far above chance a domain stood just before it was learnt.',
             'Backward transfer is the mean change of a domain since it was learnt, and relative forgetting is its',
             'mean drop as a share of what it had.'),
  ];
}

function settingsTable() {
  const names = distinct(GROUPS.flatMap((group) => Object.keys(group.options)));
  const spelt = (group, some) => some.filter((name) => Object.hasOwn(group.options, name))
    .map((name) => `${name}\u00a0${group.options[name]}`).join(', ');
  const shared = names.filter((name) => distinct(GROUPS.map((group) => group.options[name])).length === 1);
  const others = names.filter((name) => !shared.includes(name));
  return [
    element('p', {}, `${GROUPS.length > 1 ? 'In all runs' : 'Options'}: ${spelt(GROUPS[0], shared)}.`),
    groupTable([
      ...GROUPS.length > 1 ? [['Other options', (group) => spelt(group, others)]] : [],
      ['Folders', (group) => group.runs.map((run) => `${run.folder} (seed\u00a0${run.seed})`).join(', ')],
      ['Device', (group) => distinct(group.runs.map((run) => run.device)).join('; ')],
    ]),
  ];
}
