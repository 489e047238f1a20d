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
const change = (row) => `${row.value > 0 ? '+' : ''}${withSpread(row, hundredths)} points`;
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

// The domain that has lost most since it was learnt, and the lesson in which it fell furthest.
function worstLoss(group) {
  const lost = largest(group.measures.lost, (row) => row.value);
  if (!(lost?.value > 0)) return undefined;
  const {domain} = lost, fall = largest(group.measures.fall.filter((row) => row.domain === domain), (row) => row.value);
  const [then, now] = [group.lesson_of_domain[domain], group.lessons_learnt - 1].map(
    (lesson) => hundredths(accuracyOf(group, lesson, domain).value));
  const when = fall?.value > 0 ? `, most of all while learning ${group.lessons[fall.lesson]}` : '';
  return {size: lost.value, text: `${group.domains[domain]} fell from ${then}% to ${now}%${when}`};
}

function answer() {
  const scored = having('last_accuracy'), finished = scored.filter((group) => group.isFinished);
  const best = largest(finished.length > 0 ? finished : scored, (group) => group.measures.last_accuracy[0].value);
  const sentences = [];
  if (distinct(finished.map((group) => JSON.stringify([...group.domains].sort()))).length > 1) {
    sentences.push('These runs learnt different domains, so their scores are not directly comparable.');
  } else if (best) {
    const count = best.lesson_of_domain.filter((lesson) => lesson < best.lessons_learnt).length;
    const verb = !best.isFinished ? 'stands at' : finished.length > 1 ? 'ends highest, at' : 'ends at';
    sentences.push(`${best.label} ${verb} ${percent(best.measures.last_accuracy[0])} accuracy over ` +
                   `${count} ${count === 1 ? 'domain' : 'domains'}.`);
  } else if (GROUPS.every((group) => group.lessons_learnt === 0)) {
    sentences.push('No domain has been learnt to its end yet.');
  } else {
    sentences.push('There is no final accuracy, since some domains could not be scored.');
  }
  const worst = largest(GROUPS.filter(worstLoss), (group) => worstLoss(group).size);
  if (worst) {
    const whose = GROUPS.length > 1 ? ` is under ${worst.label}` : '';
    sentences.push(`The largest loss${whose}: ${worstLoss(worst).text}.`);
  }
  return sentences.join(' ');
}

function summary() {
  const hasSeeds = GROUPS.some((group) => group.runs.length > 1);
  const score = (name, format) => (group) => group.measures[name].map(format)[0] ?? '–';
  return [
    element('p', {className: 'answer'}, answer()),
    groupTable([
      ...hasSeeds ? [['Seeds', (group) => group.runs.length, 'number']] : [],
      ['Final accuracy', score('last_accuracy', percent), 'number'],
      ['Forgetting', score('forgetting', percent), 'number'],
      ['Backward transfer', score('bwt', change), 'number'],
      ['Most forgotten', (group) => worstLoss(group)?.text ?? (group.measures.lost.length > 0 ? 'nothing' : '–')],
      ['Parameters', (group) => group.parameters.toLocaleString('en'), 'number'],
      ['Time', score('seconds', (row) => duration(row.value)), 'number'],
    ]),
    element('p', {className: 'footnote'},
            'Backward transfer is the mean change of a domain since it was learnt; forgetting is its mean drop, as a ' +
            'share of what it had.', hasSeeds ? ' Seeds appear as mean ± standard deviation.' : '',
            having('epochs').length > 0 ? '' : ' Train with --analyze to see drift, calibration and attention too.'),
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
