import { render } from 'preact';
import { App } from './app';
import { applyTheme } from './components/theme';

applyTheme();
render(<App />, document.getElementById('app') as HTMLElement);
