// The four kinds of chart. Each returns a function from a width to a Vega specification.
// Data refer to names by index, and scales turn those into text, so that no name is ever part of an expression.
'use strict';

const INK = '#1d2430', MUTED = '#5c6675', RULE = '#e4e7ec';
const BLUES = ['#f5f9fd', '#cfe3f3', '#8cbde0', '#2f7fbc', '#08366f'];
const FONT = 'Helvetica, Arial, sans-serif';
const PADDING = 12, LETTER = 5.8, AXIS_LABEL = 100;  // widths, in pixels
const THEME = {
  axis: {domainColor: '#aab1bc', tickColor: '#aab1bc', tickSize: 4, gridColor: RULE,
         labelFont: FONT, labelFontSize: 11, labelColor: MUTED,
         titleFont: FONT, titleFontSize: 12, titleColor: MUTED, titleFontWeight: 'normal', titlePadding: 7},
  legend: {labelFont: FONT, labelFontSize: 11, labelColor: INK, titleColor: MUTED, titleFontWeight: 'normal',
           offset: 10, columnPadding: 12, rowPadding: 3},
  title: {anchor: 'start', font: FONT, fontSize: 14, color: INK, offset: 10},
};

const indices = (list) => list.map((_, i) => i);
const longest = (names) => names.reduce((most, name) => Math.max(most, name.length), 0);
const textWidth = (names) => LETTER * longest(names);
const lookup = (name, range) => ({name, type: 'ordinal', domain: indices(range), range});
const labelsFrom = (scale) => ({labels: {update: {text: {scale, field: 'value'}}}});
const at = (scale, field, more) => ({scale, field, ...more});
const mark = (type, data, enter, more) => ({type, from: {data}, encode: {update: enter}, ...more});
const TOOLTIP = {tooltip: {field: 'tip'}};

// Cut in the middle, since names often differ only at their end.
function shortened(name, width) {
  const letters = [...name], room = Math.floor(width / LETTER), kept = Math.floor((room - 1) / 2);
  return letters.length <= room ? name : [...letters.slice(0, kept), '…', ...letters.slice(-kept)].join('');
}

function frame(title, width, height, parts) {
  return {width, height, padding: PADDING, autosize: {type: 'fit-x', contains: 'padding'}, background: 'white',
          config: THEME, title: {text: shortened(title, 0.82 * (width - 70)), limit: width - 70}, description: title,
          ...parts};
}

// A band for each name, and its axis. Labels slant, and then thin out, where they would not fit.
function namedBands(scale, fullNames, length, title, padding = 0) {
  const names = fullNames.map((name) => shortened(name, AXIS_LABEL));
  const room = length / names.length, across = scale === 'x';
  const slant = across && textWidth(names) > room - 4 ? {labelAngle: -40, labelAlign: 'right'} : {};
  const every = Math.ceil((slant.labelAngle ? 18 : 13) / room);
  return {
    scales: [{name: scale, type: 'band', domain: indices(names), range: across ? 'width' : 'height', padding},
             lookup(`${scale}Name`, names)],
    axis: {scale, orient: across ? 'bottom' : 'left', title, ticks: false, domain: false, labelPadding: 5,
           values: indices(names).filter((i) => i % every === 0), encode: labelsFrom(`${scale}Name`),
           ...slant},
  };
}

// A series is {name, color, dash}.
function seriesKey(series, width, isLine) {
  const names = series.map((one) => shortened(one.name, width - 122)), widest = textWidth(names);
  const symbol = isLine
    ? {stroke: 'color', strokeDash: 'dash', symbolType: 'stroke', symbolStrokeWidth: 2.5, symbolSize: 220}
    : {fill: 'color', symbolType: 'square'};
  const entry = isLine ? 32 : 26, oneRow = names.reduce((sum, name) => sum + textWidth([name]) + entry, -12);
  const fitting = Math.max(1, Math.floor((width - 63) / (widest + entry)));
  return {
    scales: [lookup('color', series.map((one) => one.color)), lookup('dash', series.map((one) => one.dash ?? [1, 0])),
             lookup('series', names)],
    legends: [{...symbol, orient: 'bottom', direction: 'horizontal', labelLimit: width - 100,
               encode: labelsFrom('series'),
               symbolLimit: 0, columns: oneRow < width - 75 ? names.length : fitting}],
  };
}

const valueAxis = (y) => ({scale: 'y', orient: 'left', title: y.title, format: y.format, grid: true, domain: false,
                           ticks: false, labelPadding: 5, tickCount: 5, values: y.ticks});

// `points` are {series, x, y, low, high, dot, tip()}. One with no y breaks its line.
// With `x.lessons`, x counts tasks, which are shaded in turn.
function lineChart({title, series, points, x, y, hasLegend = true}) {
  return (width) => {
    const key = seriesKey(series, width, true);
    const lessons = x.lessons && namedBands('x', x.lessons, width - 75, x.title);
    const [across, down] = [at('place', 'x'), at('y', 'y')], color = at('color', 'series');
    const eachSeries = (data, inner) => ({
      type: 'group', from: {facet: {name: 'one', data, groupby: 'series'}}, marks: [inner], interactive: false});
    return frame(title, width, 200, {
      usermeta: {points},
      signals: [{name: 'nearest', value: null}],
      data: [{name: 'points', values: points.map(({tip, ...point}) => point)},
             {name: 'ranges', source: 'points', transform: [{type: 'filter', expr: 'isValid(datum.low)'}]},
             {name: 'dots', source: 'points',
              transform: [{type: 'filter', expr: points.length > 1 ? 'datum.dot' : 'true'}]},
             {name: 'shaded', values: indices(x.lessons ?? []).filter((lesson) => lesson % 2 === 1)}],
      scales: [{name: 'place', range: 'width', nice: !lessons,
                domain: lessons ? [0, x.lessons.length] : x.domain ?? {data: 'points', field: 'x'}},
               {name: 'y', type: y.log ? 'log' : 'linear', range: 'height', nice: true, zero: !y.log && !y.floats,
                clamp: true, domain: y.domain ?? {data: 'points', fields: ['y', 'low', 'high']}},
               ...key.scales, ...lessons?.scales ?? []],
      axes: [lessons?.axis ?? {scale: 'place', orient: 'bottom', title: x.title, format: x.format, tickCount: 5},
             valueAxis(y)],
      legends: hasLegend ? key.legends : [],
      marks: [
        mark('rect', 'shaded', {x: at('place', 'data'), x2: {signal: "scale('place', datum.data + 1)"}, y: {value: 0},
                                y2: {signal: 'height'}, fill: {value: INK}, opacity: {value: 0.045}}),
        eachSeries('ranges', mark('area', 'one', {x: across, y: at('y', 'low'), y2: at('y', 'high'), fill: color,
                                                  opacity: {value: 0.2}})),
        eachSeries('points', mark('line', 'one', {x: across, y: down, stroke: color, strokeDash: at('dash', 'series'),
                                                  defined: {signal: 'isValid(datum.y)'}, strokeJoin: {value: 'round'},
                                                  strokeWidth: {value: y.noisy ? 1.1 : 2}})),
        mark('rule', 'dots', {x: across, y: {signal: "scale('y', isValid(datum.low) ? datum.low : datum.y)"},
                              y2: {signal: "scale('y', isValid(datum.high) ? datum.high : datum.y)"}, stroke: color}),
        mark('symbol', 'dots', {x: across, y: down, fill: color, size: {value: 36}}),
        {type: 'symbol', encode: {update: {
          x: {signal: 'nearest ? nearest[0] : 0'}, y: {signal: 'nearest ? nearest[1] : 0'}, size: {value: 70},
          fill: {value: 'white'}, stroke: {value: INK}, opacity: {signal: 'nearest ? 1 : 0'}}}},
      ],
    });
  };
}

// `bars` are {series, x, y, low, high, tip}, where x is an index into `x.names`.
function barChart({title, series, bars, x, y, stacked = false}) {
  return (width) => {
    const key = seriesKey(series, width, false), bands = namedBands('x', x.names, width - 75, x.title, 0.2);
    const left = (band) => at('x', 'x', stacked ? {} : {offset: at('within', 'series', {band})});
    return frame(title, width, 200, {
      data: [{name: 'bars', values: bars,
              transform: [{type: 'stack', field: 'y', groupby: stacked ? ['x'] : ['x', 'series'],
                           sort: {field: 'series'}}]},
             {name: 'ranges', source: 'bars', transform: [{type: 'filter', expr: 'isValid(datum.low)'}]}],
      scales: [...bands.scales, ...key.scales,
               {name: 'within', type: 'band', domain: indices(series), range: [0, {signal: "bandwidth('x')"}],
                paddingInner: 0.08},
               {name: 'y', range: 'height', nice: true, zero: true, clamp: true,
                domain: y.domain ?? {data: 'bars', fields: ['y0', 'y1', 'low', 'high']}}],
      axes: [bands.axis, valueAxis(y)],
      legends: key.legends,
      marks: [mark('rect', 'bars', {x: left(0), width: {scale: stacked ? 'x' : 'within', band: 1}, y: at('y', 'y0'),
                                    y2: at('y', 'y1'), fill: at('color', 'series'), ...TOOLTIP}),
              mark('rule', 'ranges', {x: left(0.5), y: at('y', 'low'), y2: at('y', 'high'), stroke: {value: INK}},
                   {interactive: false})],
    });
  };
}

const cellOf = {x: at('x', 'x'), y: at('y', 'y'), width: {scale: 'x', band: 1}, height: {scale: 'y', band: 1}};

// `cells` are {x, y, share, text, isMarked, tip}; `x` and `y` are {names, title}.
function heatMap({title, cells, x, y, meaning}) {
  return (width) => {
    const inner = width - 55 - Math.min(AXIS_LABEL, textWidth(y.names)), side = inner / x.names.length;
    const height = Math.min(y.names.length * Math.min(side, 90), Math.max(190, Math.min(inner, 28 * y.names.length)));
    const across = namedBands('x', x.names, inner, x.title, 0.04);
    const down = namedBands('y', y.names, height, y.title, 0.04);
    const hasRoom = side > textWidth(cells.map((cell) => cell.text)) + 2 && height / y.names.length > 14;
    return frame(title, width, height, {
      data: [{name: 'cells', values: cells}, {name: 'texts', values: hasRoom ? cells.map((cell) => ({...cell})) : []}],
      scales: [...across.scales, ...down.scales,
               {name: 'color', domain: [0, 1], range: {scheme: BLUES}}],
      axes: [across.axis, down.axis],
      legends: [{fill: 'color', orient: 'bottom', direction: 'horizontal', title: meaning, titleOrient: 'left',
                 format: '%', gradientLength: 110, gradientThickness: 8, values: [0, 0.5, 1]}],
      marks: [mark('rect', 'cells', {...cellOf, fill: at('color', 'share'), cornerRadius: {value: 2},
                                     stroke: {signal: "datum.isMarked ? '#e69f00' : null"}, strokeWidth: {value: 2},
                                     zindex: {signal: 'datum.isMarked ? 1 : 0'}, ...TOOLTIP}),
              mark('text', 'texts', {x: at('x', 'x', {band: 0.5}), y: at('y', 'y', {band: 0.5}), text: {field: 'text'},
                                     align: {value: 'center'}, baseline: {value: 'middle'}, fontSize: {value: 11},
                                     fill: {signal: `datum.share > 0.64 ? 'white' : '${INK}'`}}, {interactive: false})],
    });
  };
}

// `pictures` are {x, y, url, smooth, note, isWrong, tip}, drawn in order. Too many for the width make the chart wider.
function pictureGrid({title, pictures, x, y}) {
  return (width) => {
    const margin = 55 + Math.min(AXIS_LABEL, textWidth(y.names));
    const side = Math.max(34, Math.min(128, (width - margin) / x.names.length)), inner = side * x.names.length;
    const notes = pictures.filter((picture) => picture.note), below = notes.length > 0 ? 16 : 0;
    const height = (side + below) * y.names.length;
    const across = namedBands('x', x.names, inner, x.title), down = namedBands('y', y.names, height, y.title);
    return frame(title, Math.floor(inner + margin), height, {
      data: [{name: 'pictures', values: pictures}, {name: 'notes', values: notes.map((note) => ({...note}))}],
      scales: [...across.scales, ...down.scales],
      axes: [{...across.axis, orient: 'top', labelAlign: across.axis.labelAngle ? 'left' : 'center'}, down.axis],
      marks: [mark('image', 'pictures', {x: at('x', 'x', {offset: 2}), y: cellOf.y, url: {field: 'url'},
                                         width: {...cellOf.width, offset: -4}, height: {value: side - 4},
                                         smooth: {field: 'smooth'}, ...TOOLTIP}),
              mark('text', 'notes', {x: at('x', 'x', {band: 0.5}), y: at('y', 'y', {offset: side + 8}),
                                     text: {field: 'note'}, align: {value: 'center'}, fontSize: {value: 11},
                                     limit: {value: side - 4}, fill: {signal: `datum.isWrong ? '#b34700' : '${MUTED}'`},
                                     fontWeight: {signal: "datum.isWrong ? 'bold' : 'normal'"}})],
    });
  };
}
