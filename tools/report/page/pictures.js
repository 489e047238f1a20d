// The figures of single test images. A group's `examples` are those of its first run that has some. They
// have an image and an attention map only under --pictures.

const SHOWN = GROUPS.filter((group) => group.examples.length > 0);
const examplesOf = (group, domain) => group.examples.filter((example) => group.domains[example.domain] === domain);
const exampleClasses = (domain) =>
  distinct(SHOWN.flatMap((group) => examplesOf(group, domain).map((example) => classOf(group, example.label))));
const hasExamples = (domain) => exampleClasses(domain).length > 0;
const exampleMoment = (group, example) =>
  example.lesson === group.last_lesson_of_domain[example.domain] ? 'just learnt' : 'at the end';
const isLarge = (url) => url.startsWith('data:image/jpeg');  // the others are so small that their pixels should show
const pictureOf = (example) => ({url: DATA.pictures[example.picture], smooth: isLarge(DATA.pictures[example.picture])});

function samplePictures() {
  const cells = new Map([...SHOWN].reverse().flatMap((group) => group.examples.map((example) => {
    const place = [group.domains[example.domain], classOf(group, example.label)];
    return [JSON.stringify(place), {place, example}];
  })));
  const domains = DOMAINS.filter(hasExamples);
  const classes = distinct(domains.flatMap(exampleClasses));
  const pictures = [...cells.values()].map(({place: [domain, name], example}) => (
    {x: classes.indexOf(name), y: domains.indexOf(domain), ...pictureOf(example), tip: `${name}\n${domain}`}));
  return pictures.length > 0 && pictureGrid({title: 'Test images', pictures, x: {title: 'Class', names: classes},
                                             y: {title: 'Domain', names: domains}});
}

// A see-through image of a map of percentages, enlarged bilinearly and only then coloured.
function attentionPicture(map, aspect) {
  const [width, height] = [aspect, 1].map((side) => Math.ceil(128 * side / Math.max(aspect, 1)));
  const context = (w, h) => element('canvas', {width: w, height: h}).getContext('2d', {willReadFrequently: true});
  const small = context(map[0].length, map.length), large = context(width, height);
  const greys = Uint8ClampedArray.from(map.flat().flatMap((value) => [2.55 * value, 0, 0, 255]));
  small.putImageData(new ImageData(greys, map[0].length), 0, 0);
  large.drawImage(small.canvas, 0, 0, width, height);
  const image = large.getImageData(0, 0, width, height);
  for (let i = 0; i < image.data.length; i += 4) image.data.set(ATTENTION_COLORS[image.data[i]], i);
  large.putImageData(image, 0, 0);
  return large.canvas.toDataURL();
}
const ATTENTION_COLORS = Array.from({length: 256}, (_, level) => [
  ...vegaModules['vega-scale'].scheme('viridis')(level / 255).match(/\d+/g).map(Number), 150]);

function attention(group, domain) {
  const examples = examplesOf(group, domain), labels = distinct(examples.map((example) => example.label));
  const moments = distinct(examples.map((example) => exampleMoment(group, example)));
  const [width, height] = group.options['image-size'].split('x');
  const pictures = examples.flatMap((example) => {
    const [name, predicted] = [example.label, example.predicted].map((label) => classOf(group, label));
    const when = exampleMoment(group, example), cell = {x: labels.indexOf(example.label), y: moments.indexOf(when)};
    return [{...cell, ...pictureOf(example)},
            {...cell, url: attentionPicture(example.attention, width / height), smooth: true, note: predicted,
             isWrong: example.predicted !== example.label, tip: `${name} taken for ${predicted}\n${when}`}];
  });
  return examples.length > 0 && pictureGrid({
    title: `${group.label}, on ${domain}`, pictures, y: {title: 'Network', names: moments},
    x: {title: 'True class; the predicted one is under each image',
        names: labels.map((label) => classOf(group, label))}});
}

function logits(group, domain, name) {
  const examples = examplesOf(group, domain).filter((example) => classOf(group, example.label) === name);
  const series = examples.map((example, i) => styled(
    `${exampleMoment(group, example)}: ${classOf(group, example.predicted)}`, 2 * i, PART_COLORS));
  const bars = examples.flatMap((example, i) => example.logits.map(
    (y, x) => ({series: i, x, y, tip: `${classOf(group, x)}: ${y}\n${exampleMoment(group, example)}`})));
  return bars.length > 0 && barChart({title: `${group.label}, on class ${name} of ${domain}`, series, bars,
                                      x: {title: 'Class', names: group.classes}, y: {title: 'Logit'}});
}
